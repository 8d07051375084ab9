"""Kedro-Viz on a study outside the checkout, in a browser."""

import json
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browser import open_page
from small_settings import SMALL

pytestmark = pytest.mark.slow


class Viz:
    """A static build of a study's graph."""

    def __init__(self, study):
        pytest.importorskip("kedro_viz")
        command = [sys.executable, "-m", "kedro", "viz", "build", "--include-previews"]
        ended = subprocess.run(
            command, cwd=study.folder, capture_output=True, encoding="utf-8", check=True
        )
        self.printed, self.folder = ended.stdout + ended.stderr, study.folder / "build"
        self.graph = self.api("pipelines/gan_augment")

    def api(self, path):
        return json.loads((self.folder / "api" / path).read_bytes())

    def id_of(self, name):
        return next(node["id"] for node in self.graph["nodes"] if node["name"] == name)

    def panel(self, name):
        return self.api(f"nodes/{self.id_of(name)}")

    def page(self, query):
        handler = partial(SimpleHTTPRequestHandler, directory=self.folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                address = f"http://127.0.0.1:{server.server_port}/?{query}"
                return open_page(
                    address, self.folder / "profile", "--virtual-time-budget=20000"
                ).stdout
            finally:
                server.shutdown()


def test_a_fresh_study_builds_with_no_error(study):
    viz = Viz(study)
    assert "Success" in viz.printed
    assert not re.search("error|traceback|could not|partial", viz.printed, re.IGNORECASE)
    assert viz.panel("trials")["preview"]["data"] == [["There is nothing here yet."]]


def test_the_graph_is_small_and_its_previews_are_real(study, quick):
    study.run(
        f"{quick},{SMALL},balancers=none+gan,seeds=1,balancer.growth.rare_share=0.2", "gan_augment"
    )
    viz = Viz(study)
    assert not re.search("error|traceback|could not", viz.printed, re.IGNORECASE)

    hidden = {node["id"] for node in viz.graph["nodes"] if node["type"] == "parameters"}
    for name, namespace in viz.graph["modular_pipelines"].items():
        assert len({child["id"] for child in namespace["children"]} - hidden) <= 25, name
    assert "balancer.gan" in str(viz.panel("train_gan")["parameters"])
    assert viz.panel("score_figure")["preview"]["data"]
    assert {"rate", "proto", "class"} <= set(viz.panel("tables")["preview"]["columns"])

    page = viz.page(f"pid=gan_augment&sid={viz.id_of('gan_augment_trials')}")
    assert 15 <= len(re.findall(r'<g[^>]* class="pipeline-node ', page)) <= 25
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", page)
    assert f"{study.results['macro_f1'][0]:.5g}" in cells
