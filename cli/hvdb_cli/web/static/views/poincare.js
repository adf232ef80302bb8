// The Poincaré disk's geometry. A point is [x, y], within 1 of the middle.

// The isometry that brings `centre` to the middle: z ↦ (z − c) / (1 − c̄z).
export function recentred([x, y], [cx, cy]) {
  const [across, down] = [x - cx, y - cy];
  const [real, imaginary] = [1 - cx * x - cy * y, cy * x - cx * y];
  const size = real ** 2 + imaginary ** 2;
  return [(across * real + down * imaginary) / size, (down * real - across * imaginary) / size];
}

// The shortest way between two points, as an SVG path: an arc of the circle that meets the rim at right angles.
export function geodesic([px, py], [qx, qy], scale) {
  const [from, to] = [`M${px * scale} ${py * scale}`, `${qx * scale} ${qy * scale}`];
  const turn = px * qy - py * qx;
  if (Math.abs(turn) < 1e-4) return `${from}L${to}`;
  const [p, q] = [(px ** 2 + py ** 2 + 1) / 2, (qx ** 2 + qy ** 2 + 1) / 2];
  const radius = scale * Math.sqrt(Math.max(0, ((p * qy - q * py) / turn) ** 2 + ((q * px - p * qx) / turn) ** 2 - 1));
  return `${from}A${radius} ${radius} 0 0 ${turn > 0 ? 0 : 1} ${to}`;
}
