"""The model families, and their registration with the Auto classes."""

from transformers import AutoConfig, AutoModel, AutoProcessor

from mmgait_hf.errors import unknown_name
from mmgait_hf.models.crossmodal import CrossModalModel
from mmgait_hf.models.gaitbase import DeepGaitV2Model, GaitBaseModel, SkeletonGaitModel
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.omnigait import OmniGaitModel

FAMILIES: tuple[type[GaitModel], ...] = (
    OmniGaitModel,
    GaitBaseModel,
    DeepGaitV2Model,
    SkeletonGaitModel,
    CrossModalModel,
)

MODELS = {family.config_class.model_type: family for family in FAMILIES}
CLASSES: dict[str, type] = {
    cls.__name__: cls
    for family in FAMILIES
    for cls in (family, family.config_class, family.config_class.processor_type)
}


def get_family(model_type: str) -> type[GaitModel]:
    if model_type not in MODELS:
        raise unknown_name("model type", model_type, MODELS)
    return MODELS[model_type]


def register_auto_classes() -> None:
    for model_type, family in MODELS.items():
        AutoConfig.register(model_type, family.config_class, exist_ok=True)
        AutoModel.register(family.config_class, family, exist_ok=True)
        AutoProcessor.register(family.config_class, family.config_class.processor_type, exist_ok=True)
