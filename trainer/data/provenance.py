"""What a model has seen, as its file records it, so that it is not scored on that."""

from pydantic import BaseModel, ValidationError

from crabcore.codes import Code
from crabcore.errors import CrabmapError
from edge.detect.model_file import ModelFile
from trainer.data.domains import UNKNOWN
from trainer.data.duplicates import digest
from trainer.data.samples import Sample


class TrainingProvenance(BaseModel):
    """The videos and pictures that a model was trained and validated on."""

    videos: list[str] = []
    pictures: list[str] = []
    """Digests of the files that it was trained on."""
    set_aside: list[str] = []
    """Digests of the validation pictures, which chose its checkpoint and threshold."""

    @classmethod
    def by(cls, model: ModelFile) -> "TrainingProvenance":
        try:
            return cls.model_validate(model.info.trained_on.get("seen", {}))
        except ValidationError as error:
            raise CrabmapError(
                Code.MODEL_INVALID, f"{model.path} has damaged crabmap metadata: trained_on.seen"
            ) from error

    @classmethod
    def of(cls, trained: list[Sample], validation: list[Sample]) -> "TrainingProvenance":
        return cls(
            videos=sorted({sample.domain for sample in trained} - {UNKNOWN}),
            pictures=sorted({digest(sample.path) for sample in trained}),
            set_aside=sorted({digest(sample.path) for sample in validation}),
        )

    def __or__(self, other: "TrainingProvenance") -> "TrainingProvenance":
        return TrainingProvenance(**{name: sorted({*own, *getattr(other, name)}) for name, own in self})
