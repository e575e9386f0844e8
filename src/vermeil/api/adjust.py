"""The `adjust` function, which saves thresholds and rules into a model."""

from vermeil.api.runs import writes_from
from vermeil.errors import UsageError
from vermeil.files.output import PathName, refuse_replacing
from vermeil.settings.options import takes_settings
from vermeil.settings.tagging import TagSettings
from vermeil.taggers import Tagger, storage
from vermeil.taggers.rules.reading import rule_files
from vermeil.workflows.tagging import adjusted


@takes_settings(TagSettings)
@writes_from(None)
def adjust(
    model: PathName | Tagger, output: PathName | None = None, *, settings: TagSettings
) -> Tagger:
    """Return a copy of a model that always applies these thresholds and rules.

    Args:
        model: A model folder, or a tagger from `train` or `load`. Its own thresholds and rules
            stay, and the new ones win over them.
        output: The folder to save the copy in. With None, nothing is saved.

    Returns:
        The adjusted tagger.

    Example:
        >>> model = vermeil.adjust("model", threshold={"PER": 0.8}, rules={"Leeds": "LOC"})
    """
    if not settings.thresholds and settings.rules is None:
        raise UsageError("There is nothing to adjust. Give `threshold=...` or `rules=...`.")
    tagger = adjusted(model if isinstance(model, Tagger) else storage.load(model), settings)
    if output is not None:
        refuse_replacing(output, rule_files(settings.rules))
        storage.save(tagger, output)
    return tagger
