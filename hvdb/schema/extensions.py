"""The extensions of the files that hvdb reads, in lower case."""

# What a camera writes beside a RAW file, or a phone beside a Live Photo's clip.
JPEG_LIKE = frozenset({"jpg", "jpeg", "jpe", "jfif", "heic", "heif", "hif"})
RAW = frozenset(
    {"3fr", "arw", "cr2", "cr3", "crw", "dcr", "dng", "erf", "iiq", "kdc", "mef", "mos", "mrw", "nef"}
    | {"nrw", "orf", "pef", "raf", "raw", "rw2", "rwl", "sr2", "srf", "srw", "x3f"}
)
_JPEG_UNDER_OTHER_NAMES = frozenset(
    {"mpo", "jps", "jif", "jfi", "pjpg", "pjpeg", "insp", "jpg_large", "jpg_medium", "jpg_small", "jpg_orig"}
)
_OTHER_PHOTOS = frozenset(
    {"png", "apng", "png_large", "webp", "gif", "bmp", "tif", "tiff", "btf", "avif", "jxl"}
    | {"psd", "psb", "jp2", "j2k", "j2c", "jpf", "jpx"}
)
PHOTO = JPEG_LIKE | RAW | _JPEG_UNDER_OTHER_NAMES | _OTHER_PHOTOS
VIDEO = frozenset(
    {"mp4", "m4v", "mov", "3gp", "3g2", "mkv", "webm", "avi", "mts", "m2ts", "m2t", "mpg", "mpeg", "wmv"}
    | {"vob", "vro", "mod", "tod", "ts", "m2p", "mpe", "dv", "mxf"}  # of discs and camcorders
    | {"flv", "f4v", "asf", "divx", "ogv", "qt", "3gpp", "insv"}
)
VIDEO_OR_CODE = frozenset({"ts", "mod"})  # also TypeScript, and Go's go.mod
ARCHIVE = frozenset({"zip", "tar", "tgz", "tbz2", "txz", "7z", "rar", "cbz", "cbr"})
SUFFIXES = PHOTO | VIDEO
