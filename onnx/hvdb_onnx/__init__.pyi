from .bundle import Manifest as Manifest
from .diagnosis import diagnose as diagnose
from .models import export_model as export_model
from .models import list_models as list_models
