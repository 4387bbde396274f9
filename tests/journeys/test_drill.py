"""The short form of tests/benchmarks/drill.py."""

from tests.support.deployments import Embedded, Scaled
from tests.support.drill import QUICK_RECOVERY, Drill, small_disk


def test_serve_alone_loses_nothing_when_each_part_fails(new_page, tmp_path, glyphs):
    with small_disk() as disk, Embedded(tmp_path, disk, **QUICK_RECOVERY) as lab:
        figures = Drill(lab, new_page(), seed=0, epochs=15, outage_s=2).run(glyphs, people=6, rounds=1)
    assert len(figures["answers_flow_again_s"]) == 4


def test_the_scaled_set_up_loses_nothing_when_each_part_fails(new_page, tmp_path, glyphs):
    with small_disk() as disk, Scaled(tmp_path, disk, web=["web"], **QUICK_RECOVERY) as lab:
        page = new_page(ignore_https_errors=True)
        figures = Drill(lab, page, seed=0, epochs=15, outage_s=2).run(glyphs, people=6, rounds=1)
    assert len(figures["answers_flow_again_s"]) == 7
