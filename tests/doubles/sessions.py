"""Sessions made from scripted times."""

from msgspec.structs import replace

from benchtui.results.session.case import CaseResult, Imported
from benchtui.results.session.environment import Environment
from benchtui.results.session.model import Session
from benchtui.results.statistics.summary import summarise
from benchtui.spec.records import Memory


def timed_case(case_id="1", medians=(0.0100, 0.0101, 0.0099), reference_s=0.001, **config):
    samples = [[median * 0.999, median, median * 1.001] * 4 for median in medians]
    return CaseResult(
        id=case_id,
        config={"model": "bert-tiny", "framework": "torch", "batch_size": 1, **config},
        status="ok",
        latency=replace(summarise(samples, "tolerance"), reference_s=[reference_s]),
        memory=Memory(host_delta_bytes=2**27),
    )


def failed_case(case_id="1", status="failed", reason="RuntimeError: no", **config):
    config = timed_case(**config).config
    return CaseResult(id=case_id, config=config, status=status, reason=reason, hint="Fix it.")


def session_of(*cases, name="scripted", **environment):
    environment = Environment(**{"cpu": "A CPU", **environment})
    return Session(name=name, state="complete", preset={}, environment=environment, cases=[*cases])


def imported_session(*configs, time_s=0.02, statistic="mean"):
    found = Imported(file="theirs.csv", time_s=time_s, statistic=statistic)
    cases = [
        CaseResult(id=str(number), config=config, status="ok", imported=found)
        for number, config in enumerate(configs, 1)
    ]
    return replace(session_of(), source="timm", environment=Environment(), cases=cases)
