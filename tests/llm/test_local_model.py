"""The embedded back end, on the smallest real model and against a loopback hub."""

from concurrent.futures import ThreadPoolExecutor
import hashlib
from http.server import BaseHTTPRequestHandler
from http.server import ThreadingHTTPServer
import json
import os
from pathlib import Path
import pickle
import subprocess
import sys
import threading
import tomllib
import urllib.error
import urllib.request

import gguf
from huggingface_hub import constants
from huggingface_hub import hf_hub_download
import numpy as np
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from optuna.distributions import IntDistribution
from packaging.requirements import Requirement
import psutil
import pytest

from optuna_llm import LLMGuidedSampler
from optuna_llm.errors import ModelError
from optuna_llm.errors import ModelSetupError
from optuna_llm.llm.local import DEFAULT_MODEL
from optuna_llm.llm.local import LocalModel
from optuna_llm.llm.local.examples import Example
from optuna_llm.llm.local.examples import Examples
from optuna_llm.llm.local.literals import weigh_choices
from optuna_llm.llm.local.literals import weigh_numbers
from optuna_llm.llm.local.recall import stated_value
from optuna_llm.llm.local.runtime import Runtime
from optuna_llm.llm.local.weights import Weights
from optuna_llm.llm.question import Question
from optuna_llm.llm.question import ValueRequest
from optuna_llm.space import Space
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import random_model
from tests.fakes import run

NETWORK = Space(
    {
        "dropout": FloatDistribution(0, 1),
        "activation": CategoricalDistribution(["identity", "softsign", "relu"]),
        "x0": FloatDistribution(-2, 8),
    }
)


pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def gguf_file():
    return str(Weights("HuggingFaceTB/SmolLM2-135M-Instruct").fetch())


@pytest.fixture(autouse=True)
def _empty_cache(gguf_file, tmp_path, monkeypatch):
    monkeypatch.setenv("OPTUNA_LLM_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def model(gguf_file):
    return LocalModel(gguf_file)


def question(space=NETWORK, context="A neural network", seed=0, **options):
    return Question("Advise.", {}, (ValueRequest("advice", context, space, **options),), seed)


def advice(model, *args, **options):
    return model.answer(question(*args, **options)).values.get("advice")


def worker(gguf_file):
    [process] = [child for child in psutil.Process().children() if gguf_file in child.cmdline()]
    return process


def python(code, **environment):
    command = [sys.executable, "-c", code]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | environment, text=True, **pipes)


class TestAdvice:
    def test_recalls_known_parameters_and_leaves_out_unknown_ones(self, model):
        reply = model.answer(question())
        guess, rationale = reply.values["advice"], reply.values["rationale"]
        assert 0 < guess["dropout"] <= 0.6
        assert guess["activation"] == "relu"
        assert "x0" not in guess
        assert f"dropout={guess['dropout']}, activation=relu" in rationale
        assert "the numeric search chooses" in rationale
        assert "# A neural network\n" in reply.prompt
        assert (reply.input_tokens > 0, reply.output_tokens > 0, reply.cost_usd) == (1, 1, 0)

    def test_follows_the_nearest_example_given_the_choice_and_past_a_prefix(self, gguf_file):
        guesses = [{"pump": "piston", "flow": flow} for flow in (73, 41, 18)]
        far = Example("other", "Baking bread", [{"oven": 220}] * 3)
        model = LocalModel(gguf_file, examples=Examples([far, Example("x", "A pump", guesses)]))
        space = {
            "a__flow": IntDistribution(1, 99),
            "a__pump": CategoricalDistribution(["piston", "vane"]),
        }
        reply = model.answer(question(Space(space), "A pump", count=3))
        flows = [guess["a__flow"] for guess in reply.values["advice"]]
        assert flows == sorted(set(flows), reverse=True)
        assert 'pump="piston", flow=' in reply.prompt.splitlines()[-1]
        assert "bread" not in reply.prompt

    def test_a_name_that_the_nearest_examples_lack_comes_from_a_farther_one(self, gguf_file):
        near = [Example("x", "A water pump", [{"flow": 5}] * 3)] * 3
        far = Example("x", "A water valve", [{"bore": 640, "seat": 2}] * 3)
        model = LocalModel(gguf_file, examples=Examples([*near, far]))
        space = Space({"flow": IntDistribution(1, 9), "bore": IntDistribution(1, 9999)})
        assert "dict(bore=640)" in model.answer(question(space, "A water pump")).prompt

    def test_the_code_finds_examples_where_there_is_no_task(self, model):
        space = Space({"alpha": FloatDistribution(1e-6, 10, log=True)})
        reply = model.answer(question(space, "", code="model = ElasticNet(alpha=a)"))
        assert 'example was "ElasticNet' in reply.values["rationale"]

    def test_gives_no_more_than_its_guesses_unless_more_are_needed(self, model):
        space = Space({"dropout": NETWORK["dropout"]})
        guesses = advice(model, space, count=3)
        assert advice(model, space, count=3, is_new=lambda c: c not in guesses) is None
        first, again, other = (advice(model, space, count=8, seed=seed) for seed in (1, 1, 2))
        assert first == again != other
        assert first[: len(guesses)] == guesses
        assert len({c["dropout"] for c in first}) == len(first) > 3

    def test_varies_only_what_it_knows_of_the_incumbent(self, model):
        incumbent = {"dropout": 0.9, "activation": "relu", "x0": 0.0}
        values = model.answer(question(incumbent=incumbent)).values
        assert values["advice"]["x0"] == 0
        for name, value in incumbent.items():
            assert (f"{name}=" in values["rationale"]) == (values["advice"][name] != value)

    @pytest.mark.parametrize(
        ("task", "name", "value"),
        [
            ("A CNN; the learning rate is probably near 2e-2.", "learning_rate", 0.02),
            ("A CNN; the learning rate is probably near 2e-2.", "opt__lr", 0.02),
            ("Start from Weight-Decay=.3, as before", "weight_decay", 0.3),
            ("A learning rate above 0.1 diverges", "lr", None),
            ("A dropout of 0.5%", "dropout", None),
            ("lr = 30", "lr", None),
        ],
    )
    def test_finds_a_value_that_the_task_states(self, task, name, value):
        assert stated_value(task, name, FloatDistribution(0, 1)) == value

    def test_takes_any_name_choice_and_range(self, model):
        space = Space(
            {
                "a/b {c}\n学習率 \ud800": CategoricalDistribution([None, True, 2.5, 'é\n"']),
                "": CategoricalDistribution(["adam", "adamw", "adamax"]),
                "n" * 9000: CategoricalDistribution([f"item{i}" for i in range(1000)]),
                "batch_size": CategoricalDistribution([128, 16, 64]),
                "offset": IntDistribution(-30, -10, step=5),
                "dropout": FloatDistribution(0.05, 0.65, step=0.2),
                "lr": FloatDistribution(1e-9, 1, log=True),
            }
        )
        for configuration in advice(model, space, "A long task.\n" * 700, count=5):
            for name, value in configuration.items():
                assert space[name]._contains(space[name].to_internal_repr(value))
            assert type(configuration["batch_size"]) is int

    def test_cached_priors_need_no_model(self, model, monkeypatch):
        paid = model.answer(question())
        monkeypatch.delattr(Runtime, "_started")
        free = pickle.loads(pickle.dumps(model)).answer(question(seed=1))
        assert (free.text, free.prompt) == (paid.text, paid.prompt)
        assert (free.input_tokens, free.output_tokens) == (0, 0)

    def test_another_context_or_a_damaged_cache_asks_again(self, model, tmp_path):
        space = Space({"activation": NETWORK["activation"]})
        model.answer(question(space))
        assert model.answer(question(space, "A transformer")).output_tokens > 0
        for damage in ('{"posi', "{}", "null", '[1, "a"]', '{"asked": 1, "positions": "a"}'):
            for entry in tmp_path.rglob("*.json"):
                entry.write_text(damage)
            assert model.answer(question(space)).output_tokens > 0

    def test_threads_pay_once(self, model):
        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(model.answer, [question()] * 4))
        assert len({reply.text for reply in replies}) == 1
        alone = model.answer(question(context="Neural network"))
        assert sum(reply.output_tokens for reply in replies) < 2 * alone.output_tokens


class TestLiterals:
    def test_numbers(self):
        tokens = {
            "": {"=": 0.8, "=-": 0.2},
            "=": {"0": 0.5, "3": 0.25, "None": 0.25},
            "=0.": {"0": 1},
            "=0.0": {"1": 0.5, ",": 0.5},
            "=3": {"e-": 1},
            "=3e-": {"5": 1},
            "=-": {"1": 1},
            "=-1": {"\n": 1},
        }
        numbers = weigh_numbers(tokens.__getitem__, signed=True)
        assert numbers == pytest.approx({0.01: 0.2, 0: 0.2, 3e-5: 0.2, -1: 0.2})

    def test_choices_that_share_a_prefix(self):
        tokens = {'="': {"adam": 0.8, "s": 0.1, "x": 0.1}, '="adam': {'",': 0.75, "w": 0.25}}
        masses = weigh_choices(tokens.__getitem__, ['"adam"', '"adamw"', '"sgd"'])
        assert masses == pytest.approx([0.6, 0.2, 0.1])


class TestChat:
    def test_follows_the_schema_and_the_seed(self, model):
        schema = {"type": "integer", "minimum": 1000, "maximum": 9999}
        reply, again = (model.answer(Question("Any number.", schema, seed=3)) for _ in range(2))
        assert 1000 <= json.loads(reply.text) <= 9999
        assert (reply.text, reply.flaw, reply.cost_usd) == (again.text, None, 0)

    def test_a_bounded_float_may_have_an_exponent(self, model, monkeypatch):
        schemas, request = [], Runtime.request

        def spy(runtime, **body):
            schemas.append(body["response_format"]["schema"])
            return request(runtime, **body | {"max_tokens": 2})

        monkeypatch.setattr(Runtime, "request", spy)
        rate, depth = {"type": "number", "minimum": 0}, {"type": "integer", "minimum": 1}
        reply = model.answer(Question("Go.", {"type": "array", "prefixItems": [rate, depth]}))
        assert schemas[0]["prefixItems"] == [{"type": "number"}, depth]
        assert "cut off" in reply.flaw

    def test_a_prompt_too_long_is_explained(self, model):
        with pytest.raises(ModelError, match="context holds 8192"):
            model.answer(Question("word " * 9000, {}))

    def test_three_large_configurations_fit_in_a_reply(self, model, monkeypatch):
        space = Space({f"rate_{i}": FloatDistribution(0, 1) for i in range(30)})
        limits, request = [], Runtime.request

        def spy(runtime, **body):
            limits.append(body["max_tokens"])
            return request(runtime, **body | {"max_tokens": 1})

        monkeypatch.setattr(Runtime, "request", spy)
        monkeypatch.setattr(Runtime, "count_parameters", lambda runtime: 4e9)
        model.answer(question(space, count=3))
        assert limits[0] > len(json.dumps([dict.fromkeys(space, 1 / 3)] * 3))

    def test_a_capable_model_is_asked_in_words(self, model, monkeypatch):
        monkeypatch.setattr(Runtime, "count_parameters", lambda runtime: 4e9)
        assert (
            model.answer(Question("Go.", {"enum": [42]}, question().value_requests)).text.strip()
            == "42"
        )


class TestProcess:
    def test_is_lazy_silent_and_safe_to_fork(self, gguf_file):
        script = f"""
import os, sys
from optuna_llm.llm.local import LocalModel
from optuna_llm.llm.question import Question
model, environment = LocalModel({gguf_file!r}), dict(os.environ)
ask = lambda n: model.answer(Question("Go.", {{"enum": [n]}})).text.strip()
first = ask(1)
if not os.fork():
    sys.exit(int(ask(2)))
print(first, os.waitstatus_to_exitcode(os.wait()[1]), ask(3))
assert environment == os.environ
assert not {{"xllamacpp", "gguf", "huggingface_hub"}} & set(sys.modules)
"""
        assert python(script).communicate() == ("1 2 3\n", "")

    def test_the_port_refuses_strangers(self, model, gguf_file):
        model.answer(Question("Go.", {"enum": [1]}))
        [port] = [c.laddr for c in worker(gguf_file).net_connections() if c.status == "LISTEN"]
        assert port.ip == "127.0.0.1"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="401"):
            direct.open(f"http://127.0.0.1:{port.port}/v1/completions", b'{"prompt": "a"}')

    def test_a_crash_costs_one_answer(self, model, gguf_file):
        model.answer(Question("Go.", {"enum": [1]}))
        process = worker(gguf_file)
        process.suspend()
        threading.Timer(0.2, process.kill).start()
        with pytest.raises(ModelError, match="process ended"):
            model.answer(Question("Go.", {"enum": [2]}))
        assert model.answer(Question("Go.", {"enum": [3]})).text.strip() == "3"

    def test_a_stalled_model_is_stopped_at_the_timeout(self, model, gguf_file):
        model.answer(Question("Go.", {"enum": [1]}))
        worker(gguf_file).suspend()
        with pytest.raises(ModelError, match="did not answer in time"):
            LocalModel(gguf_file, timeout=0.2).answer(question())
        sampler = LLMGuidedSampler(model=f"local:{gguf_file}", timeout=0.001, on_error="raise")
        with pytest.raises(ModelError, match="did not answer in time"):  # while it loads
            run(sampler, bowl, 2)
        assert model.answer(Question("Go.", {"enum": [3]})).text.strip() == "3"

    def test_an_idle_model_gives_its_memory_back(self, model, gguf_file, monkeypatch):
        model.answer(Question("Go.", {"enum": [1]}))
        process = worker(gguf_file)
        monkeypatch.setattr("optuna_llm.llm.local.runtime.IDLE_SECONDS", 0.1)
        model.answer(Question("Go.", {"enum": [2]}))
        process.wait(timeout=15)
        assert model.answer(Question("Go.", {"enum": [3]})).text.strip() == "3"

    def test_without_the_runtime_only_a_local_model_is_refused(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "xllamacpp", None)
        assert "model" in column(run(LLMGuidedSampler(model=random_model), bowl, 2), "source")
        with pytest.raises(ModelSetupError, match="needs xllamacpp"):
            LLMGuidedSampler()

    @pytest.mark.parametrize(
        ("system", "machine", "version", "has_wheel"),
        [
            ("linux", "x86_64", "#1 SMP", True),
            ("linux", "ppc64le", "#1 SMP", False),
            ("win32", "AMD64", "10.0.22631", True),
            ("win32", "ARM64", "10.0.22631", False),
            ("darwin", "arm64", "Darwin Kernel Version 22.1.0", True),
            ("darwin", "arm64", "Darwin Kernel Version 21.6.0", False),
        ],
    )
    def test_the_runtime_is_required_where_it_has_wheels(
        self, system, machine, version, has_wheel
    ):
        project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
        needs = map(Requirement, project["project"]["dependencies"])
        place = {"sys_platform": system, "platform_machine": machine, "platform_version": version}
        assert any(n.marker.evaluate(place) for n in needs if n.name == "xllamacpp") == has_wheel

    @pytest.mark.parametrize("name", ["~/no.gguf", "/no/such/file.gguf", "models/no.gguf", ""])
    def test_a_missing_file_is_refused_at_once(self, name):
        with pytest.raises(ModelSetupError, match="no model file"):
            LocalModel(name)

    def test_a_file_that_is_no_model_is_explained(self, tmp_path):
        (tmp_path / "broken.gguf").write_bytes(b"GGUF")
        with pytest.raises(ModelSetupError, match="could not load"):
            LocalModel(str(tmp_path / "broken.gguf")).answer(question())


class Hub(ThreadingHTTPServer):
    """Serves ``files`` for any repository. Until ``flowing`` is set, weights stop half way."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.downloads, self.revisions = files, [], set()
        self.stalled, self.flowing = threading.Event(), threading.Event()
        self.flowing.set()

    def handle_error(self, *args):
        """A killed client is expected."""


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        revision, _, self.name = self.path.partition("/resolve/")[2].partition("/")
        self.server.revisions.add(revision)
        self.content = self.server.files.get(self.name, b"")
        self.send_response_only(200 if self.content else 404)
        self.send_header("Content-Length", str(len(self.content)))
        self.send_header("ETag", hashlib.sha256(self.content).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.server.downloads.append(self.name)
        self.wfile.write(self.content[:100])
        if self.name == "model.safetensors":
            self.server.stalled.set()
            self.server.flowing.wait()
        self.wfile.write(self.content[100:])


QUERY = np.arange(8, dtype=np.float32)[:, None] * np.ones(32, dtype=np.float32)


def checkpoint(model_type="llama"):
    """One query matrix of two heads, in which each row holds its own number."""
    config = {"model_type": model_type, "torch_dtype": "bfloat16", "rms_norm_eps": 1e-5}
    config |= {"hidden_size": 8, "num_attention_heads": 2, "num_key_value_heads": 2}
    config |= {"num_hidden_layers": 1, "max_position_embeddings": 8, "intermediate_size": 8}
    config |= {"rope_theta": 100, "bos_token_id": 0, "eos_token_id": 1}
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {"a": 0, "b": 1}, "merges": ["a b"]},
        "added_tokens": [],
    }
    data = (QUERY.view(np.uint32) >> 16).astype("<u2").tobytes()
    tensor = {"shape": QUERY.shape, "data_offsets": [0, len(data)]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": tensor}).encode()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b"{}",
        "model.safetensors": len(header).to_bytes(8, "little") + header + data,
    }


class TestDownload:
    FETCH = "from optuna_llm.llm.local.weights import Weights; Weights('maker/tiny').fetch()"

    @pytest.fixture
    def hub(self, monkeypatch, tmp_path):
        with Hub(checkpoint()) as hub:
            threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
            template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
            monkeypatch.setattr(constants, "ENDPOINT", hub.url)
            monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
            monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
            yield hub
            hub.flowing.set()
            hub.shutdown()

    def test_concurrent_first_runs_download_once_and_keep_only_the_result(self, hub, capsys):
        with ThreadPoolExecutor(3) as pool:
            [path] = set(pool.map(Weights.fetch, [Weights("maker/tiny") for _ in range(3)]))
        assert hub.downloads.count("model.safetensors") == 1
        assert capsys.readouterr().err.count(f"GB, this once) to {path}") == 1
        assert [file for file in path.parent.iterdir() if file.suffix != ".lock"] == [path]

        [tensor] = gguf.GGUFReader(path).tensors
        assert tensor.name == "blk.0.attn_q.weight"
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        np.testing.assert_allclose(values, QUERY[[0, 2, 1, 3, 4, 6, 5, 7]], atol=0.01)

    def test_a_killed_first_run_leaves_no_broken_file(self, hub):
        hub.flowing.clear()
        with python(self.FETCH, HF_ENDPOINT=hub.url) as first_run:
            assert hub.stalled.wait(60)
            first_run.kill()
        weights = Weights("maker/tiny")
        assert not weights.path.exists()
        hub.flowing.set()
        assert len(gguf.GGUFReader(weights.fetch()).tensors) == 1
        assert not list(weights.path.parent.glob("*.partial"))

    def test_a_hub_file_is_kept_as_it_is_and_needs_the_hub_once(self, hub):
        hub.files = {"q4/tiny.gguf": b"GGUF"}
        Weights("maker/tiny/q4/tiny.gguf").fetch()
        hub.files = {}
        assert Weights("maker/tiny/q4/tiny.gguf").fetch().read_bytes() == b"GGUF"

    def test_the_default_model_is_pinned_to_a_commit(self, hub):
        Weights(DEFAULT_MODEL).fetch()
        [revision] = hub.revisions
        assert len(revision) == 40

    @pytest.mark.parametrize("name", ["maker/tiny", "maker/tiny/tiny.gguf"])
    def test_the_hubs_own_cache_serves_offline_and_is_left_whole(self, hub, monkeypatch, name):
        hub.files["tiny.gguf"] = b"GGUF"
        cached = [Path(hf_hub_download("maker/tiny", file)) for file in hub.files]
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        hub.files = {}
        assert Weights(name).fetch().read_bytes().startswith(b"GGUF")
        assert all(file.exists() for file in cached)

    def test_the_cache_folder_is_that_of_the_process_that_asks(self, hub, monkeypatch, tmp_path):
        weights = Weights("maker/tiny")
        monkeypatch.setenv("OPTUNA_LLM_CACHE", str(tmp_path / "worker"))
        assert weights.fetch().is_relative_to(tmp_path / "worker")

    @pytest.mark.parametrize(
        ("files", "message"), [({}, "the right name"), (checkpoint("gpt2"), "Only SmolLM2")]
    )
    def test_an_unusable_repository_is_explained_before_any_weights(self, hub, files, message):
        hub.files = files
        with pytest.raises(ModelSetupError, match=message):
            LocalModel("maker/tiny").answer(question())
        assert "model.safetensors" not in hub.downloads
