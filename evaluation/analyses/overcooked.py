"""In Overcooked, it is a failed delivery that hints at a new partner."""

from evaluation.analysis import ANALYSES, Analysis


@ANALYSES.register("Overcooked")
class OvercookedAnalysis(Analysis):
    drop_measure = "success"
