"""Repeatable experiments that run on any annotated corpus."""

from vermeil.studies.batches import DownstreamDesign, EntityBearingDesign
from vermeil.studies.design import Design, StudyInputs
from vermeil.studies.learning_curve import LearningCurveDesign
from vermeil.studies.preempting import FeaturesDesign, PreemptDesign
from vermeil.studies.results import Reproduction, Study
from vermeil.studies.silver_quality import SilverQualityDesign
from vermeil.studies.substitute import SubstituteDesign
from vermeil.studies.supplement import SupplementDesign

__all__ = ["STUDIES", "Design", "Reproduction", "Study", "StudyInputs"]

STUDIES: dict[str, type[Design]] = {
    design.name: design
    for design in (
        LearningCurveDesign,
        SubstituteDesign,
        SupplementDesign,
        SilverQualityDesign,
        EntityBearingDesign,
        PreemptDesign,
        DownstreamDesign,
        FeaturesDesign,
    )
}
