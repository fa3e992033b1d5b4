import json

import numpy as np

from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from tests.support import scores, scripted, stored_triggers


def test_a_wrong_description_is_found_with_no_trigger_and_no_case(party):
    owner, copy, rows, seen = party(), Model(digit_model(1)), fresh_digits(120, 0), []
    owner.register(digit_model(0))
    with owner.start("gateway", "up", "--rate", 0.3) as gateway:
        scores(owner.api(gateway.url), rows)
    np.save(sample := owner.folder / "sample.npy", rows)

    def api(request, body):
        if not request.path.endswith("/invocations") or request.headers["Authorization"] != "Bearer right":
            return 401 if request.path.endswith("/invocations") else 404, {}, {}
        given = np.float32(next(iter(json.loads(body).values())))
        seen.append(given.tobytes())
        answer = {"shifted": np.roll(copy(given), 1, axis=1), "narrow": copy(given)[:, :7]}
        return 200, {}, {"predictions": answer.get(request.path.split("/")[1], copy(given)).tolist()}

    with scripted(api) as url:

        def command(**changes):
            suspect = Suspect(
                **{"url": url, "format": "mlflow", "auth": "Bearer right", "requests_per_second": 1000}
                | changes
            )
            return "claim", "--suspect", owner.describe(suspect), "--check", "--sample", sample

        assert "agrees with your model" in owner(*command())["notes"][-1]
        assert "was not checked" in owner(*command()[:-2])["notes"][-1]
        assert owner(*command(url=f"{url}/shifted", labels="derived"))["ready"]
        for changes, cause in (
            ({"auth": "Bearer wrong"}, "check `auth`"),
            ({"format": "oip", "model": "model"}, "check the URL, the format"),
            ({"url": f"{url}/shifted"}, 'another order; try labels = "derived"'),
            ({"url": f"{url}/narrow"}, "gives 7 scores"),
            ({"labels": "index-from-1"}, 'try labels = "index"'),
        ):
            assert cause in owner.fails(*command(**changes))
    assert "cannot reach" in owner.fails(*command())
    triggers = {each.input for each in stored_triggers(owner)}
    assert len(triggers) > 10 and not triggers & set(seen) and not owner("cases")["cases"]
