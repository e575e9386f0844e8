"""Annotation in a local page: with a model in the loop, or as a review of findings and disputes."""

from vermeil.workflows.annotation.items import AnnotationItem
from vermeil.workflows.annotation.loop import AnnotationLoop
from vermeil.workflows.annotation.review import ReviewSession
from vermeil.workflows.annotation.session import AnnotationSession

__all__ = ["AnnotationItem", "AnnotationLoop", "AnnotationSession", "ReviewSession"]
