"""The columns of a dataset's two tables."""

from experiments.datasets.records import Column, TrialTable

SPLIT = Column("split", "text", "train, val or test; mixed for a trial whose images are in different splits.")
SIMULATED = Column("simulated", "boolean", "Made from simulated participants, and no evidence about people.")
STIMULUS_COLUMNS = (
    Column("name", "text", "The stimulus's name in the input. Trials refer to it by this."),
    Column("file", "text", "Its file in images/."),
    Column("label", "text", "Its class."),
    Column("text", "text", "Its known transcription."),
    Column("group", "text", "Stimuli of one group share a split."),
    SPLIT,
    Column("generated", "boolean", "Drawn by a DCGAN as the counterpart of a training image."),
    Column("judgments", "integer", "Trials that count for it, misses included."),
    Column("accuracy", "number", "The mean of correct over those trials, pooled over perturbation levels."),
    Column("rt_label_ms", "number", "Its RT label. Missing, and masked in training, if it has no usable RT."),
    Column("rt_se_ms", "number", "The standard error of that label."),
    Column("rt_count", "integer", "RTs that the label rests on."),
    Column("choices", "text", "JSON: how often each answer was given. In matching, by the chosen image's class."),
    Column("consensus", "text", "The transcription that is most like all the others."),
    Column("agreement", "number", "The mean likeness, from 0 to 1, of the transcriptions to their consensus."),
    SIMULATED,
)


def trial_columns(table: TrialTable) -> list[Column]:
    return [
        Column("participant", "text", "A pseudonym. Empty if the data does not say who answered."),
        Column("trial", "integer", "The trial's place in that person's list, from 1."),
        *(
            Column(name, "text", "The name of a stimulus shown. Empty in some catch trials.")
            for name in table.image_columns
        ),
        Column("target", "text", "The stimulus that the trial counts for, where the others are only its company."),
        SPLIT,
        Column("condition", "text", "The participant's condition."),
        Column("perturbation", "text", "What made the pictures harder to see."),
        Column("level", "number", "Blur: SD in pixels. Noise: SD, with black 0 and white 1. Contrast: share left."),
        Column("expected", "text", "The right answer, if there is one."),
        Column("response", "text", "The answer; empty for a miss. A picture is named by its place, from 1."),
        Column("correct", "number", "1 or 0. For typed text, 1 less the character error rate, and at least 0."),
        Column("rt_ms", "number", "From the stimulus's onset to the answer, in milliseconds."),
        Column("excluded", "text", "Empty if labels count this trial; otherwise the reason."),
        *table.detail_columns,
        SIMULATED,
    ]
