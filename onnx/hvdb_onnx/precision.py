"""Image graphs in fp16 and int8. Text towers stay in fp32: they are cheap, and int8 harms CLIP's."""

from pathlib import Path

import numpy as np
import onnx

from hvdb.arrays import Array, unit
from hvdb.errors import ModelError
from hvdb.ports import Precision
from hvdb.progress import log
from hvdb_onnx.quiet import quiet

MIN_MEAN_COSINE = 0.98
MIN_COSINE = 0.9


@quiet()
def write_reduced(graph: Path, precision: Precision, out: Path) -> None:
    model = onnx.load(graph)
    del model.graph.value_info[:]  # the exporter's shapes trip both converters
    if precision == "fp16":
        from onnxruntime.transformers.float16 import convert_float_to_float16

        model = convert_float_to_float16(model, keep_io_types=True)
        onnx.save(model, out, save_as_external_data=True, location=f"{out.name}.data")
        return
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(
        model,
        out,
        op_types_to_quantize=["MatMul", "Gemm"],
        per_channel=True,
        reduce_range=True,  # 8-bit weights overflow on processors without VNNI
        weight_type=QuantType.QInt8,
        use_external_data_format=True,
    )


def require_agreement(precision: Precision, exact: Array, reduced: Array) -> None:
    cosines = np.nan_to_num((unit(exact) * unit(reduced)).sum(axis=1))
    result = f"cosine to fp32 {cosines.mean():.4f} on average and {cosines.min():.4f} at worst"
    if cosines.mean() < MIN_MEAN_COSINE or cosines.min() < MIN_COSINE:
        raise ModelError(
            f"{precision} is too inexact for this model on your images: {result}, where {MIN_MEAN_COSINE} "
            f"and {MIN_COSINE} are needed. Use --precision fp32."
        )
    log.info("%s passed on %d of your images: %s.", precision, len(cosines), result)
