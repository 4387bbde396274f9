"""The measures that results hold. No torch."""

from typing import NamedTuple


class Metric(NamedTuple):
    title: str
    higher_is_better: bool


METRICS = {
    "top1": Metric("Top-1 accuracy", True),
    "cer": Metric("Character error rate", False),
    "wer": Metric("Word error rate", False),
    "next_frame_mse": Metric("Mean squared error of the foreseen frame", False),
    "last_frame_mse": Metric("Mean squared error of copying the last frame", False),
    "triplet_accuracy": Metric("Triplet accuracy", True),
    "rsa_spearman": Metric("Spearman's ρ", True),
    "rsa_pearson": Metric("Pearson's r", True),
    "few_shot": Metric("{}-shot accuracy", True),
    "anomaly_auroc": Metric("AUROC at k = {}", True),
    "knn_purity": Metric("k-NN purity", True),
    "label_cka": Metric("Label CKA", True),
    "corruption_top1": Metric("Top-1 under corruption", True),
    "error_consistency": Metric("Error consistency", True),
    # People are slow where a model like them is unsure.
    "confidence_rt": Metric("Confidence with RT, ρ", False),
    "neural_predictivity": Metric("Neural predictivity", True),
}


def family_of(name: str) -> str:
    """Without the number of shots or neighbours."""
    return name if name in METRICS else name.rpartition("_")[0]


def metric_named(name: str) -> Metric:
    metric = METRICS[family_of(name)]
    return metric._replace(title=metric.title.format(name.rpartition("_")[2]))
