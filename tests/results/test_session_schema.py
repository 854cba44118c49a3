"""The JSON Schema takes each session that benchtui can write."""

from doubles.sessions import session_of
from jsonschema import Draft202012Validator

from benchtui.results.session import store
from benchtui.results.session.case import CaseResult
from benchtui.results.session.json_schema import session_schema
from benchtui.results.session.serving import Serving


def test_only_a_saturated_load_is_ok_without_a_latency():
    serving = Serving(achieved_per_s=5, requests=50, saturated=True)
    table = store.to_table(session_of(CaseResult(id="1", config={}, status="ok", serving=serving)))
    validator = Draft202012Validator(session_schema())
    assert validator.is_valid(table)
    table["cases"][0]["serving"]["saturated"] = False
    assert not validator.is_valid(table)
