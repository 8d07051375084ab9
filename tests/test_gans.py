"""Each GAN's own mechanism, the rows' validity, and the pipeline around them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from small_settings import SMALL

from floodwatch.config.defaults import default_section
from floodwatch.errors import UserError
from floodwatch.ml.balancing.gans.balancer import generate, train_generators
from floodwatch.ml.balancing.gans.codec import PcaCodec, RankCodec
from floodwatch.ml.balancing.gans.graph import NONE, traffic_neighbours
from floodwatch.ml.balancing.gans.members import members_of
from floodwatch.ml.balancing.gans.training import Stack
from floodwatch.ml.balancing.interface import Imbalanced
from floodwatch.ml.balancing.quality import judge_rows
from floodwatch.ml.balancing.registry import GANS
from floodwatch.ml.balancing.validity import Rules
from floodwatch.ml.rows import Rows
from floodwatch.study.data.folds import PARTS_FILE


def traffic(seed=0, counts=(900, 150, 150)):
    """In class 1 the second column rises with the first; in class 2 it falls."""
    random = np.random.default_rng(seed)
    targets = np.repeat(np.arange(3), counts)
    size, base = len(targets), random.normal(size=len(targets))
    least = random.poisson(60, size)
    columns = {
        "rate": np.exp(4 * base),
        "gap": np.where(targets == 2, -base, base) + random.normal(0, 0.2, size),
        "Min": least,
        "Max": least + random.poisson(1, size),
        "Std": np.where(random.random(size) < 0.6, 0, random.exponential(size=size)),
        "flag": random.random(size) < 0.1,
        "proto": random.choice([111, 222, 333], size),
        "gappy": np.where(random.random(size) < 0.2, np.nan, random.random(size)),
    }
    return Rows(
        np.column_stack(list(columns.values())).astype("f4"),
        targets,
        tuple(columns),
        np.arange(8) == 6,
    )


def task_of(rows, seed=0):
    return Imbalanced(rows, 3, default_section("balancer.growth"), seed)


def stack_of(name, **changes):
    settings, task = default_section(f"balancer.{name}", **changes), task_of(traffic())
    torch.manual_seed(0)
    return Stack(members_of(task, settings, Rules.of(task.rows)), 3, settings, torch.device("cpu"))


def test_both_codecs_give_the_rows_back():
    rows, random = traffic(), np.random.default_rng(0)
    ranks = RankCodec(rows, Rules.of(rows).whole, spread=0.9)
    encoded = ranks.encode(rows.values, random)
    assert np.abs(encoded).max() < 4
    np.testing.assert_allclose(ranks.decode(encoded), rows.values, rtol=1e-3, atol=1e-5)
    plain = rows.with_columns(["gap", "Min", "flag", "proto"])
    pca = PcaCodec(plain, variance=1)
    np.testing.assert_allclose(
        pca.decode(pca.encode(plain.values, random)), plain.values, atol=1e-3
    )


@pytest.mark.parametrize(
    ("column", "value"),
    [("rate", -1), ("Min", 60.5), ("Max", 45), ("proto", 112), ("flag", np.nan)],
)
def test_rules_find_each_kind_of_impossible_row(column, value):
    rows = traffic()
    rules, values = Rules.of(rows), rows.values[rows.values[:, 2] == 62][:2]
    values[0, rows.columns.index(column)] = value
    assert rules.broken_by(values).tolist() == [True, False]


@pytest.mark.parametrize("name", GANS)
def test_each_gan_learns_each_class_and_makes_valid_rows(name):
    settings, task = default_section(f"balancer.{name}", epochs=12), task_of(traffic())
    balanced = generate(task, settings, train_generators([task], settings, "auto", 1)[0])
    assert balanced.details["copied_rows"] == [0, 0, 0]
    for target, sign in ((1, 1), (2, -1)):
        synthetic = pd.DataFrame(
            balanced.synthetic.values[balanced.synthetic.targets == target],
            columns=task.rows.columns,
        )
        assert len(synthetic) == 750 and synthetic["rate"].nunique() > 500
        assert sign * synthetic["rate"].corr(synthetic["gap"], method="spearman") > 0.7
        assert (synthetic["Min"] <= synthetic["Max"]).all() and (synthetic["Min"] % 1 == 0).all()
        assert set(synthetic["flag"]) == {0, 1} and set(synthetic["proto"]) == {111, 222, 333}
        assert (synthetic["Std"] == 0).mean() == pytest.approx(0.6, abs=0.1)
        assert synthetic["gappy"].isna().mean() == pytest.approx(0.2, abs=0.08)


@pytest.mark.parametrize("name", GANS)
def test_a_stack_does_not_mix_its_members(name):
    """Another seed's training rows are this one's test rows, so nothing may pass between them."""
    settings = default_section(f"balancer.{name}", epochs=2, steps_per_epoch=5)
    first, second = (
        train_generators([task_of(traffic()), task_of(traffic(other), 1)], settings, "cpu", 1)
        for other in (1, 2)
    )
    np.testing.assert_equal(first[0][0].weights, second[0][0].weights)
    assert first[1][0].details["losses"] != second[1][0].details["losses"]


def test_the_gradient_penalty_holds_the_critics_slope_near_one():
    def slope(penalty):
        stack = stack_of("wgan_gp", penalty=penalty)
        optimiser = torch.optim.Adam(stack.gan.critic.parameters(), 0.01)
        for _ in range(150):
            optimiser.zero_grad()
            sum(stack.gan.critic_losses(stack.random_batch(64)).values()).sum().backward()
            optimiser.step()
        batch = stack.random_batch(256)
        rows = (batch.rows / 2).requires_grad_()
        return torch.autograd.grad(stack.gan.score(rows, batch).sum(), rows)[0].norm(dim=2).mean()

    assert 0.7 < slope(10) < 1.5 < 3 < slope(0)


@pytest.mark.parametrize("term", ["diversity", "feature matching"])
def test_each_of_wgans_other_terms_spreads_a_narrow_generator(term):
    stack = stack_of("wgan_gp")
    batch, optimiser = (
        stack.random_batch(128),
        torch.optim.Adam(stack.gan.generator.parameters(), 0.003),
    )
    before = stack.gan.generate(stack.gan.noise(batch), batch).std(dim=1).mean()
    for _ in range(60):
        optimiser.zero_grad()
        stack.gan.generator_losses(batch)[term].sum().backward()
        optimiser.step()
    assert stack.gan.generate(stack.gan.noise(batch), batch).std(dim=1).mean() > 1.5 * before


@pytest.mark.parametrize("term", ["penalty", "diversity", "feature_matching"])
def test_training_uses_each_of_wgans_terms(term):
    def weights(**changes):
        settings = default_section("balancer.wgan_gp", epochs=1, steps_per_epoch=3, **changes)
        return train_generators([task_of(traffic())], settings, "cpu", 1)[0][0].weights[
            "generator.head.weight"
        ]

    assert (weights() != weights(**{term: 0})).any()


def test_pgan_grows_and_fades_each_stage_in(monkeypatch):
    stack = stack_of("pgan", widths=[2, 4, 8, 16])
    gan, batch = stack.gan, stack.random_batch(5)
    noise = gan.noise(batch)

    def rows_at(stage, faded_in):
        gan.enter(stage, faded_in)
        return gan.generate(noise, batch)

    coarse, start, middle, end = rows_at(1, 1), rows_at(2, 0), rows_at(2, 0.5), rows_at(2, 1)
    assert (rows_at(0, 1).shape[2], coarse.shape[2], end.shape[2]) == (2, 4, 8)
    torch.testing.assert_close(start, coarse.repeat_interleave(2, dim=2))
    torch.testing.assert_close(middle, (start + end) / 2)
    assert not torch.allclose(start, end)
    entered, enter = [], type(gan).enter
    monkeypatch.setattr(
        type(gan), "enter", lambda *given: (entered.append(given[1:]), enter(*given))
    )
    settings = default_section(
        "balancer.pgan", widths=[4], stage_epochs=1, fade_epochs=3, epochs=1, steps_per_epoch=1
    )
    train_generators([task_of(traffic())], settings, "cpu", 1)
    assert entered == [(0, 1), (1, 0.25), (1, 0.5), (1, 0.75), (1, 1)]


def depends_on(stack, **changed):
    """Whether the generator's rows, and the critic's scores, change with these parts of a batch."""
    gan, batch = stack.gan, stack.batch(torch.arange(6))
    noise, other = (
        gan.noise(batch),
        batch._replace(**{name: change(batch) for name, change in changed.items()}),
    )
    return (
        not torch.equal(gan.generate(noise, batch), gan.generate(noise, other)),
        not torch.equal(gan.score(batch.rows, batch), gan.score(batch.rows, other)),
    )


def test_cgan_is_one_model_and_tells_both_networks_the_class():
    assert stack_of("cgan").gan.members == 1
    assert depends_on(stack_of("cgan"), targets=lambda batch: 3 - batch.targets) == (True, True)
    assert depends_on(stack_of("gan"), targets=lambda batch: 3 - batch.targets) == (False, False)


def test_graphgan_attends_to_linked_neighbours_only():
    stack = stack_of("graphgan")
    assert depends_on(stack, neighbours=lambda batch: batch.neighbours + 1) == (True, True)
    # Their mean stays the same, so only weights that depend on each neighbour can notice.
    shift = torch.tensor([1.0, -1, 0, 0, 0])[:, None]
    gan, batch = stack.gan, stack.batch(torch.arange(6))
    moved = gan.score(batch.rows, batch._replace(neighbours=batch.neighbours + shift))
    assert (moved - gan.score(batch.rows, batch)).abs().max() > 1e-3
    stack.neighbours[:] = NONE
    assert depends_on(stack, neighbours=lambda batch: batch.neighbours + 1) == (False, False)


def test_flows_are_joined_within_a_minute_if_they_share_an_address():
    flows = np.array(
        [[1, 9, 0], [1, 8, 10], [2, 9, 50], [1, 9, 200], [3, 7, 5], [1, 9, 2], [np.nan, np.nan, 3]]
    )
    near = traffic_neighbours(flows, 2, 60)
    assert near.tolist() == [[5, 1], [5, 0], [5, 0], [NONE] * 2, [NONE] * 2, [0, 1], [NONE] * 2]


def test_the_quality_filter_keeps_what_the_critic_prefers():
    task = task_of(traffic().with_columns(["gap", "Min", "Max"]))
    settings = default_section(
        "balancer.gan", epochs=1, steps_per_epoch=1, space="pca", pca_variance=1
    )
    (trained,) = train_generators([task], settings, "cpu", 1)
    member = members_of(task, settings, Rules.of(task.rows))[0]
    stack = Stack([member], 3, settings, torch.device("cpu"))
    stack.gan.load_state_dict(
        {name: torch.tensor(array) for name, array in trained[0].weights.items()}
    )

    def scores(keep_share):
        synthetic = generate(task, replace(settings, keep_share=keep_share), trained).synthetic
        encoded = member.codecs[1].encode(synthetic.values[synthetic.targets == 1], None)
        return stack.gan.score(torch.tensor(encoded)[None], None)

    assert scores(0.05).min() > scores(1).median()


def test_quality_tells_real_rows_from_copies_and_from_a_collapse():
    training, held_out, fresh = (
        traffic(seed, (0, size, 0)) for seed, size in enumerate((100, 400, 400))
    )
    ideal = judge_rows(fresh, held_out, training)
    assert ideal["told_apart"] < 0.6 and ideal["near_copies"] == 0 and not ideal["collapsed"]
    assert ideal["diversity"] == pytest.approx(1, abs=0.1) and ideal["marginal_distance"] < 0.08
    copies = judge_rows(training.take(np.arange(400) % 100), held_out, training)
    assert copies["near_copies"] == 1 and copies["told_apart"] < 0.6
    shifted = replace(fresh, values=fresh.values * 1.5)
    assert judge_rows(shifted, held_out, training)["told_apart"] > 0.8
    assert judge_rows(training.take(np.zeros(400, int)), held_out, training)["collapsed"]
    shuffled = replace(fresh, values=np.random.default_rng(0).permuted(fresh.values, axis=0))
    assert (
        judge_rows(shuffled, held_out, training)["correlation_distance"]
        > 1.5 * ideal["correlation_distance"]
    )


def test_the_pipeline_judges_exports_and_reuses(study, quick, capsys):
    params = f"{quick},{SMALL},balancers=copies+smote+wgan_gp+graphgan,seeds=2"
    results = study.run(params, "gan_augment").results
    assert results.groupby("balancer")["gan_training_joules"].count().to_dict() == {
        **{"copies": 0, "smote": 0, "wgan_gp": 2, "graphgan": 2}
    }
    assert "GAN rows against the best cheap balancer" in capsys.readouterr().out
    page = study.output("report.html").read_text("utf-8")
    assert all(
        text in page for text in ("Recall of each rare class", "Told apart", "nearest neighbours")
    )
    table = pd.read_parquet(study.output("augmented/flows_category_wgan_gp.parquet"))
    real, synthetic = table[~table["synthetic"]], table[table["synthetic"]]
    assert len(real) == results["training_rows"][0] and set(synthetic["label"]) == {"scan"}
    assert set(synthetic["proto"]) == {"tcp", "udp"}
    assert study.newly_built(params, "gan_augment") == {}
    assert "generators" not in study.newly_built(f"{params},balancer.growth.ratio=2", "gan_augment")
    # A model's own node finds the trial that `baselines` ran.
    assert study.newly_built(f"{params},balancers=smote,split.method=holdout") == {}
    with pytest.raises(UserError, match="--pipeline=gan_augment"):
        study.run(params)


def test_with_no_rare_class_no_gan_is_trained(study, quick, capsys):
    results = study.run(f"{quick},task=binary,balancers=none+gan,seeds=1", "gan_augment").results
    assert results["balancer"].tolist() == ["none"]
    assert "none is rare and no GAN was trained" in capsys.readouterr().out


def test_a_class_thinned_too_far_gets_copies_and_recall_is_pooled(study, quick, flows):
    flows[::-1].to_csv("other.csv", index=False)
    params = f"{quick},{SMALL},data.path=null,datasets.a=flows.csv,datasets.b=other.csv"
    params += ",balancers=none+gan,seeds=1"
    study.run(f"{params},split.thin.flood=30,split.thin_rarest=8", "gan_augment")
    page = study.output("report.html").read_text("utf-8")
    assert "got copies of their real rows: scan." in page and "pooled over datasets" in page
    fold = study.catalog().load("trials")[0].fold
    counts = fold.linked("table").record["classes"]
    assert (fold.arrays(PARTS_FILE)["parts"] == 0).sum() == pytest.approx(
        38 + counts["normal"] * 0.7 * 0.85, abs=2
    )


@pytest.mark.parametrize("path", ["bot_iot/BoT_IoT_1000.csv.gz", "ton_iot/ToN_IoT_2000.csv.gz"])
def test_real_addresses_make_the_graph(study, real_data, path):
    params = (
        f"{SMALL},data.path={real_data / path},task=binary,models=tree,balancers=graphgan,seeds=1"
    )
    study.run(params, "gan_augment")
    ((member,),) = (
        generators.record["members"] for generators in study.store.artifacts_in("generators")
    )
    assert member["graph"].startswith("addresses")
    assert [
        quality.record["invalid_share"] for quality in study.store.artifacts_in("qualities")
    ] == [0]


def test_the_papers_settings_run(study, quick):
    params = f"{quick},{SMALL},task=category,models=null,balancers=null,selectors=null,seeds=1"
    results = study.run(params, "gan_augment", "paper_gan").results
    assert len(results) == 11 and set(results["energy_source"]) == {"estimated (paper 3's formula)"}
