"""The chart of a training run."""

from pathlib import Path

from matplotlib.figure import Figure

from hvdb.training.settings import TrainReport


def save_curve(report: TrainReport, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    loss, recall = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    loss.plot(range(1, len(report.losses) + 1), report.losses)
    loss.set(xlabel="step", title="Loss")
    steps = [each.step for each in report.evaluations]
    recall.plot(steps, [100 * each.head[1] for each in report.evaluations], "o-", label="head")
    recall.plot(steps, [100 * each.encoder[1] for each in report.evaluations], "o-", label="encoder")
    recall.axhline(
        100 * report.evaluations[0].encoder[1], color="grey", linestyle=":", label="frozen backbone"
    )
    recall.set(xlabel="step", title="Held-out Recall@1, %")
    recall.legend()
    figure.savefig(path)
