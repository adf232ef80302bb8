from .decoding import MAX_PIXELS as MAX_PIXELS
from .decoding import content_hash as content_hash
from .decoding import decode as decode
from .file import MediaFile as MediaFile
from .file import open_media as open_media
from .pairs import belong_together as belong_together
from .preprocess import Preprocess as Preprocess
