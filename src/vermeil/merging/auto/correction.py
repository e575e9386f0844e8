"""What the gold shows the model to get wrong, such as a mistake that most annotators share."""

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from vermeil.arrays import Floats
from vermeil.merging.panel import Panel
from vermeil.merging.responses import Responses

FEWEST_CANDIDATES = 30
_PENALTY = 3.0


def corrected(
    panel: Panel, responses: Responses, score: Floats, text: Floats, truth: Floats
) -> Floats:
    """`score` after a ridge logistic regression on the gold that starts from leaving it alone."""
    from scipy.optimize import minimize

    labels, annotators = len(panel.labels), len(panel.annotators)
    before = logit(score.clip(0.01, 0.99))
    rows = np.arange(len(score))
    features = sparse.hstack(
        [
            sparse.csr_array(np.column_stack([np.ones(len(score)), before, text / 2])),
            sparse.csr_array(
                (np.ones(len(rows)), (rows, responses.candidates.label)), (len(rows), labels)
            ),
            responses.matrix(responses.annotator, annotators, responses.agrees),
            responses.matrix(
                responses.annotator * labels + responses.label,
                annotators * labels,
                responses.agrees,
            ),
        ],
        format="csr",
    )
    known = np.flatnonzero(~np.isnan(truth))
    seen, answer = features[known], truth[known]

    def loss(weights: Floats) -> tuple[float, Floats]:
        after = before[known] + seen @ weights
        misfit = np.logaddexp(0, after).sum() - after @ answer
        slope = seen.T @ (expit(after) - answer)
        return misfit + _PENALTY * weights @ weights / 2, slope + _PENALTY * weights

    fitted = minimize(loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B")
    return expit(before + features @ fitted.x)
