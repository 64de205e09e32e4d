import gc

import pytest
from streamlit.testing.v1 import AppTest

from bridge.core import Predictions
from tests.browser.driving import ROOT

pytestmark = pytest.mark.slow

SCORE_PAGE = f"""
import runpy
from bridge.ui.frame import page_frame
page_frame()
runpy.run_path({str(ROOT / "pages/score.py")!r})
"""


def test_a_session_lets_go_of_all_but_its_last_two_uploads():
    page = AppTest.from_string(SCORE_PAGE, default_timeout=120).run()
    for i in range(5):
        page.file_uploader[0].upload(f"upload {i}.csv", f"label,logit\n0,-1\n1,{i + 2}\n0,3\n".encode()).run()
        assert page.metric
    gc.collect()
    alive = {run.origin.name for run in gc.get_objects() if issubclass(type(run), Predictions)}
    assert {name for name in alive if name.startswith("upload ")} == {"upload 3.csv", "upload 4.csv"}
