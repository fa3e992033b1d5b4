import threading

from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from tests.support import scores, scripted
from victim_api.judge_client import JudgeClient


def test_ten_cases_finish_beside_a_suspect_that_never_answers(party, own_judge):
    asked, ended = threading.Event(), threading.Event()

    def silent(request, body):
        asked.set()
        ended.wait(400)

    with (
        own_judge.start("judge", "up", "--allow", "127.0.0.1"),
        scripted(silent) as url,
    ):
        owner = party(own_judge.home.judge)
        owner.register(digit_model(0))
        with owner.start("gateway", "up", "--rate", 1) as gateway:
            api = owner.api(gateway.url, requests_per_second=1000)
            scores(api, fresh_digits(4, 0))
            stuck = owner.claim(Suspect(url=url, model="model"), "--no-wait")["case"]
            assert asked.wait(60)
            others, judge = (
                [owner.claim(api, "--no-wait")["case"] for _ in range(10)],
                JudgeClient(owner.home),
            )
            assert all(judge.wait(case).verdict for case in others)
        states = {each["case"]: each["state"] for each in own_judge("judge", "cases")["cases"]}
        assert states.pop(stuck) == "hearing" and set(states) == set(others)
        assert set(states.values()) == {"inconclusive"}
        ended.set()
