"""The extensions of the files that hvdb reads, in lower case."""

JPEG_LIKE = frozenset({"jpg", "jpeg", "jpe", "jfif", "heic", "heif", "hif"})
RAW = frozenset(
    {"3fr", "arw", "cr2", "cr3", "crw", "dcr", "dng", "erf", "iiq", "kdc", "mef", "mos", "mrw", "nef"}
    | {"nrw", "orf", "pef", "raf", "raw", "rw2", "rwl", "sr2", "srf", "srw", "x3f"}
)
SUFFIXES = JPEG_LIKE | RAW | {"mpo", "png", "apng", "webp", "gif", "bmp", "tif", "tiff", "avif"}
VIDEO = frozenset({"mp4", "mov", "mkv", "webm", "avi", "mts"})
