"""Whether synthetic rows help with the rare classes."""

import numpy as np

from floodwatch.engine.store import Artifact
from floodwatch.errors import name_some
from floodwatch.ml.balancing.interface import is_rare
from floodwatch.ml.balancing.registry import GANS
from floodwatch.ml.statistics import SIGNIFICANCE, holm, wilson_interval
from floodwatch.reporting.blocks import Cell, Section, Table, Text, number, section
from floodwatch.reporting.comparisons import compare, compare_row_by_row, share_folds
from floodwatch.reporting.findings import Findings, Groups, about
from floodwatch.reporting.pooling import classes_of, confusion_per_seed
from floodwatch.reporting.sections import synthetic_rows
from floodwatch.study.evaluation.matching import validation_score


def augmented_groups(table: Artifact, findings: Findings) -> Groups:
    """The configurations that share their splits with a GAN's."""
    groups = findings.configurations(table)
    splits = {
        about(trials)["split"] for trials in groups.values() if about(trials)["balancer"] in GANS
    }
    return {name: trials for name, trials in groups.items() if about(trials)["split"] in splits}


def verdicts(groups: Groups) -> list[list[Cell | str]]:
    """Each GAN against the cheap balancer that did best on validation rows with the same model."""
    found = []
    for name, trials in groups.items():
        rival = _best_cheap_rival(trials, groups) if about(trials)["balancer"] in GANS else None
        if rival and (comparison := compare(trials, groups[rival])):
            # With one seed there is nothing to pair but the rows.
            test = comparison.corrected or compare_row_by_row(trials, groups[rival])
            found.append((name, rival, comparison, test.p_value))
    adjusted = holm([p_value for *_, p_value in found]) if found else []
    return [
        [
            name,
            _verdict(comparison.gap, p_value),
            rival,
            number(comparison.gap, "+.3f"),
            number(p_value, ".2g"),
        ]
        for (name, rival, comparison, _), p_value in zip(found, adjusted, strict=True)
    ]


def _best_cheap_rival(trials: list[Artifact], groups: Groups) -> str | None:
    same = {key: about(trials)[key] for key in ("model", "selector")}.items()
    scores = {
        name: np.mean([validation_score(trial) for trial in rival])
        for name, rival in groups.items()
        if same <= about(rival).items()
        and about(rival)["balancer"] not in GANS
        and share_folds(trials, rival)
    }
    return max(scores, key=scores.__getitem__, default=None)


def _verdict(gap: float, p_value: float) -> str:
    if p_value >= SIGNIFICANCE:
        return "no difference"
    return "helps" if gap > 0 else "hurts"


def verdict_sentence(table: Artifact, findings: Findings) -> str | None:
    rows = verdicts(augmented_groups(table, findings))
    if rows:
        outcomes = dict.fromkeys(str(row[1]) for row in rows)
        listed = (
            f"{outcome}: {name_some(row[0] for row in rows if row[1] == outcome)}"
            for outcome in outcomes
        )
        rivals = name_some(dict.fromkeys(row[2] for row in rows))
        return f"GAN rows against the best cheap balancer ({rivals}); {'; '.join(listed)}."
    growth = findings.settings.balancer.growth
    counts = np.array(list(table.record["classes"].values()))
    is_thinned = findings.settings.split.thin or findings.settings.split.thin_rarest
    asked_for_gans = not findings.trials or any(
        trial.record["about"]["split"] == "holdout" for trial in findings.trials
    )
    if asked_for_gans and not is_thinned and not is_rare(counts, growth).any():
        share = growth.rare_share
        return (
            f"No class has under {share:.0%} of the largest one's rows, "
            "so none is rare and no GAN was trained."
        )
    return None


def augmentation_section(table: Artifact, findings: Findings) -> Section | None:
    groups, sentence = augmented_groups(table, findings), verdict_sentence(table, findings)
    if not groups:
        return section("Augmentation", Text(sentence, "lead") if sentence else None)
    # One model's trials are enough to reach each balancer's rows.
    balances = {
        about(group)["balancer"]: [trial.linked("balance") for trial in group]
        for group in groups.values()
    }
    qualities = {
        name: judged
        for name, of_balancer in balances.items()
        if not (judged := synthetic_rows.qualities_of(of_balancer, findings)).empty
    }
    gans = {name: of_balancer[0] for name, of_balancer in balances.items() if name in GANS}
    return section(
        "Augmentation",
        Text(sentence, "lead") if sentence else None,
        *synthetic_rows.fallbacks(gans),
        Table(
            "Do the GANs help?",
            ["Model", "Verdict", "Against", "Macro-F1 gap", "p"],
            verdicts(groups),
            "The verdict tests the gap in macro-F1 at 5%, adjusted by Holm for the number of GANs. It is a "
            "corrected paired t-test over seeds, which with few seeds shows only large gaps. With one seed "
            "it is a permutation test over rows, which cannot see how much a seed matters.",
        ),
        Table(
            "Recall of each rare class",
            ["Model", "Class", "Recall", "95% interval", "Test rows"],
            [
                [name, label, *_recall(*counts)]
                for name in groups
                for label, counts in rare_hits(groups, name).items()
            ],
            "Means over seeds. The interval is Wilson's, for as many test rows as one seed has.",
        ),
        synthetic_rows.quality_table(qualities),
        *synthetic_rows.quality_figures(groups, qualities),
        *(
            synthetic_rows.gan_details(name, rows, qualities.get(name))
            for name, rows in gans.items()
        ),
    )


def rare_hits(groups: Groups, name: str) -> dict[str, tuple[float, float]]:
    """For each rare class, the test rows found and the test rows in all, per seed."""
    grown = next(group[0] for group in groups.values() if about(group)["balancer"] in GANS)
    classes, confusion = classes_of(groups[name]), confusion_per_seed(groups[name])
    rare = [
        classes.index(label)
        for label in grown.linked("balance").record["made_rows"]
        if label in classes
    ]
    return {
        classes[at]: (confusion[at, at], confusion[at].sum()) for at in rare if confusion[at].sum()
    }


def _recall(hits: float, rows: float) -> list[Cell | str]:
    return [
        number(hits / rows),
        "{:.3f} to {:.3f}".format(*wilson_interval(hits, rows)),
        number(rows, ",.0f"),
    ]


def pooled_recall(findings: Findings) -> Table | None:
    """The rare classes' recall, pooled over all datasets of a task."""
    counts: dict[tuple[str, str], list[np.ndarray]] = {}
    for table in findings.tables:
        groups = augmented_groups(table, findings)
        for name in groups:
            key = table.record["about"]["task"], name
            counts.setdefault(key, []).append(
                np.sum([(0, 0), *rare_hits(groups, name).values()], axis=0)
            )
    rows: list[list[Cell | str]] = [
        [*key, number(len(count), "d"), *_recall(*np.sum(count, axis=0))]
        for key, count in counts.items()
        if len(count) > 1
    ]
    header = ["Task", "Model", "Datasets", "Recall", "95% interval", "Test rows"]
    return Table("Rare-class recall, pooled over datasets", header, rows) if rows else None
