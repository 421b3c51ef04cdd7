"""The real OpenAI and Anthropic clients, against the scripted server of provider.py."""

import copy
from enum import Enum
from functools import partial
import json
import logging
import pickle
import re
import socket
import sys
import threading
import traceback
import warnings

from genai_prices import Usage
from genai_prices import calc_price
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_openai import ChatOpenAI
import optuna
from optuna.distributions import CategoricalDistribution
from optuna.distributions import FloatDistribution
from pydantic import BaseModel
from pydantic import Field
import pytest
from sklearn.base import clone

from optuna_llm import Budget
from optuna_llm import LLMGreedySampler
from optuna_llm import ModelError
from optuna_llm import ModelSetupError
from optuna_llm import OPROLiteSampler
from optuna_llm import OptunaLLMWarning
from optuna_llm import get_calls
from optuna_llm import suggest_artifact
from optuna_llm.llm import faults
from tests.fakes import bowl
from tests.fakes import column
from tests.fakes import line
from tests.fakes import run
from tests.provider import DROP
from tests.provider import HANG
from tests.provider import MODELS
from tests.provider import RESPONSES_MODEL
from tests.provider import TRICKLE
from tests.provider import UNPRICED_MODEL
from tests.provider import Answer
from tests.provider import Failure
from tests.provider import Garbage
from tests.provider import Provider

LINE = {"x": FloatDistribution(0, 100)}
# Neither looks like a key, so only knowing them can keep them out.
KEY, HEADER = "open.sesame.forty.thieves", "swordfish.and.chips"
CHATS = {"openai": ChatOpenAI, "anthropic": ChatAnthropic}


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch):
    """Stands in for the providers' own hosts, so that no slip can reach them."""
    with Provider() as elsewhere:
        for client in MODELS:
            monkeypatch.setenv(f"{client.upper()}_BASE_URL", elsewhere.url(client))
        yield elsewhere


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between retries, noted instead of slept."""
    pauses = []
    monkeypatch.setattr(faults, "sleep", pauses.append)
    return pauses


@pytest.fixture(params=list(MODELS))
def client(request):
    return request.param


@pytest.fixture
def named(provider, client):
    return provider.options(client)


@pytest.fixture(params=[*MODELS, "responses"])
def any_api(request, provider, monkeypatch):
    if request.param in MODELS:
        return provider.options(request.param)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return {"model": f"openai:{RESPONSES_MODEL}"}


@pytest.fixture
def make_chat(provider, client):
    defaults = {"model": MODELS[client], "base_url": provider.url(client), "api_key": KEY}
    return lambda **settings: CHATS[client](**defaults | settings)


def asking(**options):
    """A sampler that asks its model on every trial."""
    return OPROLiteSampler(n_rounds=100, **{"search_space": LINE, "seed": 0} | options)


def first_trial(**options):
    return run(asking(**options), line, 1).trials[0]


def first_fallback(**options):
    with pytest.warns(OptunaLLMWarning, match="falls back"):
        trial = first_trial(**options)
    assert trial.user_attrs["llm:source"] == "fallback"
    assert trial.value is not None
    return trial


def reply(**fields):
    return json.dumps({"rationale": "Scripted.", **fields})


def propose(x):
    return reply(configuration={"x": x})


def tokens(trials):
    names = ("llm:input_tokens", "llm:output_tokens")
    return tuple(sum(trial.user_attrs.get(name, 0) for trial in trials) for name in names)


class TestNamedModels:
    def test_every_sampler_runs_on_every_api(self, sampler_class, any_api, provider):
        study = run(sampler_class(**any_api, on_error="raise", seed=0), bowl, 5)
        assert provider.requests
        assert all(request.schema and request.tokens for request in provider.requests)
        assert not any(call.error for trial in study.trials for call in get_calls(trial))
        assert tokens(study.trials) == provider.billed

    def test_no_sampling_settings_are_sent(self, any_api, provider):
        first_trial(**any_api)
        assert not {"temperature", "top_p", "top_k", "seed"} & set(provider.requests[0].body)

    @pytest.mark.parametrize("prefix", ["", "openai:"])
    @pytest.mark.parametrize("name", [UNPRICED_MODEL, MODELS["anthropic"], RESPONSES_MODEL])
    def test_a_server_needs_no_key_and_gets_chat_completions(self, provider, prefix, name):
        first_trial(model=prefix + name, base_url=provider.url("openai"))
        (request,) = provider.requests
        assert (request.path, request.body["model"]) == ("/v1/chat/completions", name)

    def test_a_known_family_needs_no_prefix(self, client, elsewhere, monkeypatch):
        monkeypatch.setenv(f"{client.upper()}_API_KEY", KEY)
        first_trial(model=MODELS[client])
        assert (elsewhere.requests[0].path == "/v1/messages") == (client == "anthropic")

    def test_the_responses_api_is_used_where_a_model_needs_it(self, elsewhere, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        first_trial(model=f"openai:{RESPONSES_MODEL}")
        assert elsewhere.requests[0].path == "/v1/responses"

    def test_the_environment_names_the_model_and_the_key(
        self, named, client, provider, monkeypatch
    ):
        provider.key = KEY
        monkeypatch.setenv("OPTUNA_LLM_MODEL", named["model"])
        monkeypatch.setenv("OPTUNA_LLM_API_KEY", KEY)
        assert first_trial(base_url=named["base_url"]).user_attrs["llm:source"] == "model"
        assert provider.requests[0].body["model"] == MODELS[client]


class TestKeys:
    OWN = "the.providers.own.key"

    @pytest.fixture(autouse=True)
    def _own_keys(self, monkeypatch):
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
            monkeypatch.setenv(name, self.OWN)

    def test_one_from_the_environment_goes_to_no_other_server(self, named, make_chat, provider):
        first_trial(**named)
        first_trial(model=UNPRICED_MODEL, base_url=provider.url("openai"))
        run(pickle.loads(pickle.dumps(asking(model=make_chat()))), line, 1)
        assert len(provider.requests) == 3
        assert self.OWN not in str(provider.requests)

    def test_nor_do_headers_from_the_environment(self, named, client, provider, monkeypatch):
        headers = f"Authorization: Bearer {self.OWN}\nX-Api-Key: {self.OWN}\nx-team: {self.OWN}"
        monkeypatch.setenv(f"{client.upper()}_CUSTOM_HEADERS", headers)
        provider.key = KEY
        first_trial(**named, api_key=KEY)
        assert self.OWN not in str(provider.requests)

    def test_it_goes_where_the_providers_variable_says(self, client, elsewhere):
        options = elsewhere.options(client)
        first_trial(model=options["model"])
        first_trial(**options | {"base_url": options["base_url"] + "/"})
        assert [request.key for request in elsewhere.requests] == [self.OWN] * 2

    def test_a_gateway_that_wants_one_is_answered_by_api_key(self, named, provider, monkeypatch):
        provider.key = KEY
        with pytest.raises(ModelSetupError, match="`api_key=`, or in OPTUNA_LLM_API_KEY"):
            first_trial(**named)
        monkeypatch.setenv("OPTUNA_LLM_API_KEY", "another")
        assert first_trial(**named, api_key=f"{KEY}\n").user_attrs["llm:source"] == "model"

    @pytest.mark.parametrize("has_base_url", [True, False])
    @pytest.mark.parametrize("is_pickled", [True, False])
    def test_api_key_reaches_an_advisor_only_at_the_same_provider(
        self, provider, elsewhere, monkeypatch, has_base_url, is_pickled
    ):
        monkeypatch.setenv("OPTUNA_LLM_API_KEY", KEY)
        for server in (provider, elsewhere):
            server.usually = lambda request: Answer('{"x": 1}')
        base_url = provider.url("openai") if has_base_url else None
        chat = ChatOpenAI(model=UNPRICED_MODEL)
        for advisor in (MODELS["anthropic"], chat, f"openai:{RESPONSES_MODEL}"):
            sampler = LLMGreedySampler(
                model=MODELS["openai"], base_url=base_url, api_key=KEY, advisor=advisor
            )
            run(pickle.loads(pickle.dumps(sampler)) if is_pickled else sampler, line, 2)
        assert {(r.model, r.key) for r in provider.requests + elsewhere.requests} == {
            (MODELS["openai"], KEY),
            (RESPONSES_MODEL, KEY),
            (MODELS["anthropic"], self.OWN),
            (UNPRICED_MODEL, self.OWN),
        }
        assert self.OWN not in str(provider.requests)

    def test_api_key_reaches_no_message_or_storage(self, named, provider, sqlite, tmp_path):
        provider.usually = lambda request: Failure(500, f"You sent {request.key}")
        sampler = asking(**named, api_key=KEY)
        with pytest.warns(OptunaLLMWarning, match=r"You sent \[redacted\]"):
            run(sampler, line, 1, storage=sqlite)
        assert KEY.encode() not in (tmp_path / "studies.db").read_bytes()
        assert KEY not in repr(vars(sampler))

    def test_another_provider_gets_no_base_url(self, provider):
        with pytest.raises(ModelSetupError, match='name it "openai:any"'):
            asking(model="core:any", base_url=provider.url("openai"))  # as langchain_core


class TestOwnChatModels:
    @pytest.mark.parametrize(
        "wrap",
        [
            lambda chat: chat,
            lambda chat: chat.with_retry(),
            lambda chat: chat.with_config(tags=["tuning"]),
        ],
        ids=["bare", "retry", "config"],
    )
    def test_it_gets_the_schema_and_is_priced(self, make_chat, provider, wrap):
        trial = first_trial(model=wrap(make_chat()), budget=Budget(usd=1))
        assert provider.requests[0].schema
        assert tokens([trial]) == provider.billed
        assert trial.user_attrs["llm:cost_usd"] > 0

    def test_bound_settings_are_sent_also_after_unpickling(self, make_chat, provider):
        sampler = asking(model=make_chat(max_tokens=777).bind(stop=["END"]).with_retry())
        for each in (sampler, pickle.loads(pickle.dumps(sampler))):
            run(each, line, 1)
        original, unpickled = provider.requests
        assert original.schema
        assert original.body == unpickled.body
        assert 777 in original.body.values()
        assert ["END"] in original.body.values()

    def test_its_own_retries_apply_and_ours_are_not_added(self, make_chat, provider):
        provider.usually = lambda request: Failure(500)
        chat = make_chat(max_retries=0)
        first_fallback(model=chat.with_retry(stop_after_attempt=2, wait_exponential_jitter=False))
        assert len(provider.requests) == 2

    def test_a_fallback_to_another_provider(self, make_chat, client, provider):
        provider.script = [Failure(500), Answer(propose(7))]
        (other,) = set(CHATS) - {client}
        spare = CHATS[other](model=MODELS[other], base_url=provider.url(other), api_key=KEY)
        chat = make_chat(max_retries=0).with_fallbacks([spare])
        assert first_trial(model=chat).params == {"x": 7}

    def test_one_without_structured_output(self):
        sampler = asking(model=FakeListChatModel(responses=[f"Try:\n```json\n{propose(7)}\n```"]))
        for each in (sampler, pickle.loads(pickle.dumps(sampler))):
            (trial,) = run(each, line, 1).trials
            assert trial.params == {"x": 7}
            assert "llm:input_tokens" not in trial.user_attrs

    def test_one_that_ends_in_a_parser_is_refused(self):
        with pytest.raises(ModelSetupError, match="without a parser"):
            first_trial(model=FakeListChatModel(responses=[propose(7)]) | StrOutputParser())

    def test_langchains_callbacks_see_the_calls(self, named, provider):
        with get_usage_metadata_callback() as callback:
            first_trial(**named)
        (usage,) = callback.usage_metadata.values()
        assert (usage["input_tokens"], usage["output_tokens"]) == provider.billed


class TestReplies:
    def test_thinking_is_never_read_as_the_answer(self, any_api, provider):
        provider.script = [Answer("Hmm.", thinking=propose(1)), Answer(propose(2), thinking="So.")]
        trial = first_trial(**any_api)
        assert trial.params == {"x": 2}
        assert tokens([trial]) == provider.billed

    @pytest.mark.parametrize(
        ("answer", "complaint"),
        [
            (Answer(propose(1000)), "must be"),
            (Answer(propose(1), "length"), "cut off"),
            (Answer(propose(1), "refusal"), "refused"),
            (Answer(propose(1), "content_filter"), "content filter|refused"),
        ],
        ids=["invalid", "length", "refusal", "filter"],
    )
    def test_a_rejected_reply_is_paid_for_and_not_used(self, any_api, provider, answer, complaint):
        provider.script = [answer, Answer(propose(2))]
        trial = first_trial(**any_api)
        rejected, accepted = get_calls(trial)
        assert trial.params == {"x": 2}
        assert re.search(complaint, rejected.error)
        assert rejected.error in provider.requests[1].prompt
        assert tokens([trial]) == provider.billed
        assert trial.user_attrs["llm:cost_usd"] > accepted.cost_usd

    def test_two_refusals_end_in_a_fallback_that_is_paid_for(self, any_api, provider):
        provider.usually = lambda request: Answer(finish="refusal")
        assert tokens([first_fallback(**any_api)]) == provider.billed
        assert len(provider.requests) == 2

    @pytest.mark.parametrize("finish", ["stop", "length"])
    def test_missing_usage_is_unknown_and_not_zero(self, any_api, provider, finish):
        provider.script = [Answer(finish=finish, has_usage=False), Answer(has_usage=False)]
        attrs = first_trial(**any_api).user_attrs
        assert attrs["llm:source"] == "model"
        assert not {"llm:input_tokens", "llm:output_tokens", "llm:cost_usd"} & set(attrs)

    @pytest.mark.parametrize("name", ["deepseek-chat", "gemini-2.5-flash", "openai/gpt-4o-mini"])
    def test_a_price_goes_by_the_name_on_any_server(self, provider, name):
        trial = first_trial(model=name, base_url=provider.url("openai"), budget=Budget(usd=1))
        assert trial.user_attrs["llm:cost_usd"] > 0

    @pytest.mark.parametrize("n_read", [2047, 2048, 2050])
    def test_a_prompt_that_the_server_cut_short_is_not_passed_over(self, provider, n_read):
        provider.usually = lambda request: Answer(input_tokens=n_read)
        options = {"model": UNPRICED_MODEL, "base_url": provider.url("openai")}
        trial = first_fallback(**options, task="Weigh 1, 2, 3. " * 500)
        assert f"read only {n_read} tokens" in trial.user_attrs["llm:rationale"]
        assert first_trial(**options).user_attrs["llm:source"] == "model"

    def test_an_unknown_price_is_not_zero(self, provider):
        trial = first_trial(model=UNPRICED_MODEL, base_url=provider.url("openai"))
        assert tokens([trial]) == provider.billed
        assert "llm:cost_usd" not in trial.user_attrs

    @pytest.mark.parametrize("finish", ["stop", "length"])
    @pytest.mark.parametrize(
        ("client", "lifetime"), [("openai", "5m"), ("anthropic", "5m"), ("anthropic", "1h")]
    )
    def test_cache_reads_and_writes_have_their_own_prices(
        self, provider, client, lifetime, finish
    ):
        provider.script = [
            Answer(finish=finish, cache_read=5000, cache_write=2000, cache_lifetime=lifetime)
        ]
        call = get_calls(first_trial(**provider.options(client)))[0]
        n_input, n_output = provider.requests[0].tokens
        usage = Usage(
            input_tokens=n_input,
            output_tokens=n_output,
            cache_read_tokens=5000,
            cache_write_tokens=2000,
            cache_write_1h_tokens=2000 * (lifetime == "1h"),
        )
        assert (call.input_tokens, call.output_tokens) == (n_input, n_output)
        assert call.cost_usd == pytest.approx(float(calc_price(usage, MODELS[client]).total_price))


class Action(Enum):
    KEEP = "keep"
    DROP = "drop"


class Rule(BaseModel):
    title: str = Field(max_length=20)
    action: Action
    weight: float = Field(default=1.0, ge=0)
    note: str | None = None


class Rules(BaseModel):
    rules: list[Rule] = Field(min_length=2)
    fallback: Rule | None = None


class Preference(BaseModel):
    action: Action = Action.KEEP


class Lookup(BaseModel):
    weights: dict[str, float]


class Tree(BaseModel):
    children: list["Tree"]


class TestSchemas:
    @staticmethod
    def run_on(space, options, n_trials=1):
        def objective(trial):
            return len([trial.suggest_categorical(n, d.choices) for n, d in space.items()])

        return run(asking(**options, search_space=space, on_error="raise"), objective, n_trials)

    def test_odd_names_and_choices_survive(self, any_api, provider):
        keywords = ["title", "description", "properties", "$ref", "$defs", "required", "type"]
        names = [*keywords, "items", "anyOf", "enum", "a/b", "{x}", "it's", "学習率 é"]
        choices = [(None, "a"), (True, False), (1, "one", None, 2.5), (0.1, 2), ("{é}", "a/b")]
        space = {name: CategoricalDistribution(choices[i % 5]) for i, name in enumerate(names)}
        study = self.run_on(space, any_api, 3)
        assert column(study, "source") == ["model"] * 3
        assert len(provider.requests) == 3
        configuration = provider.requests[0].schema["properties"]["configuration"]
        assert list(configuration["properties"]) == configuration["required"] == names

    def test_quotes_survive_even_where_a_schema_may_not_hold_them(self, any_api, provider):
        wanted = {'say "hi"': "two\nlines"}
        provider.script = [Answer(reply(configuration=wanted))]
        space = {'say "hi"': CategoricalDistribution(['"', "two\nlines"])}
        assert self.run_on(space, any_api).trials[0].params == wanted

    def test_a_server_without_structured_output_is_tried_once(self, any_api, provider):
        provider.takes_schemas = False
        provider.script = [Answer(propose(x)) for x in (1, 2, 3)]
        study = run(asking(**any_api), line, 3)
        assert [trial.params["x"] for trial in study.trials] == [1, 2, 3]
        assert [bool(request.schema) for request in provider.requests] == [1, 0, 0, 0]

    def test_one_rejected_schema_does_not_cost_the_others(self, named, provider):
        provider.script = [Failure(400, "The schema is too complex."), Answer(propose(1))]
        study = run(asking(**named), line, 1)
        study.add_trial(
            optuna.trial.create_trial(params={"y": 1}, distributions={"y": LINE["x"]}, value=1)
        )
        study.optimize(line, n_trials=1)
        assert [bool(request.schema) for request in provider.requests] == [1, 0, 1]

    @staticmethod
    def suggest(artifact, options, provider):
        provider.script = [Answer(reply(artifact=artifact.model_dump(mode="json")))]
        trial = optuna.create_study(sampler=LLMGreedySampler(**options, on_error="raise")).ask()
        return suggest_artifact(trial, "thing", type(artifact))

    def test_an_artifact_with_definitions_defaults_and_optional_fields(self, any_api, provider):
        rules = Rules(rules=[Rule(title="a", action="drop"), Rule(title="b", action="keep")])
        assert self.suggest(rules, any_api, provider) == rules
        (request,) = provider.requests
        assert list(request.schema["$defs"]["Rule"]["properties"]) == list(Rule.model_fields)

    @pytest.mark.parametrize("artifact", [Preference(), Tree(children=[Tree(children=[])])])
    def test_an_artifact_that_only_one_provider_can_enforce(self, any_api, provider, artifact):
        assert self.suggest(artifact, any_api, provider) == artifact

    def test_an_artifacts_dict_is_not_forced_to_be_empty(self, any_api, provider):
        lookup = Lookup(weights={"a": 1})
        assert self.suggest(lookup, any_api, provider) == lookup
        assert [request.schema for request in provider.requests] == [None]


class TestSetupErrors:
    @pytest.mark.parametrize(
        ("failure", "fix"),
        [
            (Failure(401), "API key"),
            (Failure(402), "billing"),
            (Failure(403), "may use this model"),
            (Failure(404), "name in `model=`"),
            (Failure(429, code="insufficient_quota"), "billing"),
            (Failure(429, code="enforced_spend_limit_reached"), "spend limits"),
            (Failure(400, "Your credit balance is too low."), "billing"),
        ],
        ids=lambda value: getattr(value, "code", None) or getattr(value, "status", ""),
    )
    def test_they_raise_at_once_with_the_fix(self, named, provider, failure, fix):
        provider.usually = lambda request: failure
        with pytest.raises(ModelSetupError, match=fix):
            first_trial(**named)
        assert len(provider.requests) == 1

    def test_catch_does_not_turn_a_wrong_key_into_a_search(self, sampler_class, named, provider):
        provider.key = KEY
        study = run(sampler_class(**named), bowl, 20, catch=(Exception,))
        assert study.trials[-1].state == optuna.trial.TrialState.FAIL
        assert len(study.trials) <= 4
        assert len(provider.requests) == 1

    def test_an_unknown_model(self, named):
        with pytest.raises(ModelSetupError, match=r"name in `model=`.*No such model"):
            first_trial(**named | {"model": named["model"] + "-typo"})

    def test_a_base_url_without_its_version(self, provider):
        with pytest.raises(ModelSetupError, match="end in /v1"):
            first_trial(model=UNPRICED_MODEL, base_url=provider.url("anthropic"))

    def test_a_setting_that_the_model_does_not_take(self, make_chat):
        with pytest.raises(ModelSetupError, match=r"settings.*temperature"):
            first_trial(model=make_chat(temperature=0.2))

    @pytest.mark.parametrize("prefix", ["", "{client}:"])
    def test_a_missing_key_is_named_before_any_trial(self, client, prefix):
        with pytest.raises(ModelSetupError, match=f"Set {client.upper()}_API_KEY"):
            asking(model=prefix.format(client=client) + MODELS[client])

    def test_a_chat_model_without_a_key(self, provider):
        chat = ChatAnthropic(model=MODELS["anthropic"], base_url=provider.url("anthropic"))
        with pytest.raises(ModelSetupError, match="API key"):
            first_trial(model=chat)

    def test_a_missing_extra_is_named_before_any_trial(self, named, client, monkeypatch):
        monkeypatch.setitem(sys.modules, "langchain.chat_models", None)
        with pytest.raises(ModelSetupError, match=rf'pip install "\.\[{client}\]"'):
            asking(**named)

    def test_another_providers_missing_package(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "langchain_groq", None)
        with pytest.raises(ModelSetupError, match="langchain-groq"):
            asking(model="groq:any")

    @pytest.mark.parametrize(
        ("options", "error", "message"),
        [
            ({"model": "nonesuch"}, ModelSetupError, "provider:model"),
            ({"model": 7}, TypeError, "Got a int"),
            ({"model": "m", "base_url": "localhost:1"}, ValueError, "full URL"),
            ({"model": "m", "base_url": "http://me:pw@127.0.0.1"}, ValueError, "password"),
            ({"base_url": "http://127.0.0.1"}, ValueError, "name of a model"),
            ({"api_key": KEY}, ValueError, "api_key needs the name"),
            ({"model": "m", "api_key": 7}, TypeError, "api_key takes text"),
            ({"model": "m", "timeout": 0}, ValueError, "timeout"),
            ({"model": "m", "timeout": float("inf")}, ValueError, "timeout"),
        ],
    )
    def test_bad_arguments(self, options, error, message):
        with pytest.raises(error, match=message):
            asking(**options)


class TestPassingFaults:
    @pytest.mark.parametrize("fault", [*map(Failure, (408, 429, 500, 503, 529)), DROP], ids=str)
    def test_they_are_retried_twice_and_then_fall_back(self, named, provider, fault):
        provider.script = [fault, fault, Answer(), fault, fault, fault]
        with pytest.warns(OptunaLLMWarning, match="Trial 1 falls back"):
            study = run(asking(**named), line, 2)
        assert column(study, "source") == ["model", "fallback"]
        assert len(provider.requests) == 6
        assert tokens(study.trials) == provider.billed

    def test_the_servers_pause_is_kept(self, named, provider, pauses):
        provider.script = [Failure(429, retry_after="7"), Failure(429, retry_after=None)]
        first_trial(**named)
        assert pauses == [7, 2]

    def test_a_long_pause_is_not_waited_for(self, named, provider, pauses):
        provider.script = [Failure(429, retry_after="3600")]
        first_fallback(**named)
        assert not pauses

    @pytest.mark.parametrize("fault", [HANG, TRICKLE])
    def test_a_request_that_times_out_is_not_sent_again(self, named, provider, fault):
        provider.script = [fault]
        before = set(threading.enumerate())
        trial = first_fallback(**named, timeout=0.5)
        assert "timed out" in trial.user_attrs["llm:rationale"]
        provider.wait_for(1)
        provider.closing.set()  # The connection drops, which would wake a client's own retries.
        for thread in set(threading.enumerate()) - before:
            thread.join(60)
        assert len(provider.requests) == 1

    def test_a_chat_model_without_a_timeout_gets_ours(self, make_chat, provider):
        provider.script = [HANG]
        trial = first_fallback(model=make_chat(max_retries=0), timeout=0.2)
        assert "timed out" in trial.user_attrs["llm:rationale"]

    @pytest.mark.parametrize(
        "garbage",
        [
            Garbage("<html>Sign in</html>", "text/html"),
            *map(Garbage, ["", '{"id": "1', "null", "[]", "{}", '{"choices": [], "content": []}']),
            Garbage('{"error": {"message": "Upstream failed."}}'),
        ],
        ids=lambda garbage: garbage.body,
    )
    def test_garbage_with_a_200_falls_back(self, any_api, provider, garbage):
        provider.usually = lambda request: garbage
        first_fallback(**any_api)
        assert len(provider.requests) <= 2

    def test_a_refused_connection_falls_back(self, named, pauses):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
            url = f"http://127.0.0.1:{closed.getsockname()[1]}"
            trial = first_fallback(**named | {"base_url": url})
        assert "Connection" in trial.user_attrs["llm:rationale"]
        assert pauses == [1, 2]

    @pytest.mark.parametrize(
        "failure", [Failure(400, "prompt is too long"), Failure(400, code="invalid_prompt")]
    )
    def test_a_rejected_prompt_does_not_stop_the_study(self, named, provider, failure):
        provider.usually = lambda request: failure
        first_fallback(**named)
        assert len(provider.requests) == 1

    def test_on_error_raise(self, named, provider):
        provider.usually = lambda request: Failure(503, "Down for repairs.")
        with pytest.raises(ModelError, match="Down for repairs"):
            first_trial(**named, on_error="raise")

    @pytest.mark.filterwarnings("ignore::optuna_llm.OptunaLLMWarning")
    def test_a_long_outage_is_backed_off_from_and_returned_from(self, sampler_class, provider):
        provider.usually = lambda request: Failure(503)
        study = run(sampler_class(**provider.options(), seed=0), bowl, 25)
        assert all(trial.value is not None for trial in study.trials)
        assert 3 <= sum(bool(get_calls(trial)) for trial in study.trials) <= 7

        provider.usually = lambda request: Answer()
        study.optimize(bowl, n_trials=9)
        assert tokens(study.trials[25:]) == provider.billed != (0, 0)


class TestPickling:
    @pytest.fixture(params=["name", "chat"])
    def options(self, request, named, make_chat, provider, monkeypatch):
        provider.key = KEY
        monkeypatch.setenv("OPTUNA_LLM_API_KEY", KEY)
        if request.param == "name":
            return named | {"api_key": KEY}
        return {"model": make_chat(default_headers={"x-team": HEADER})}

    def test_copies_work_and_hold_no_secret(self, sampler_class, options, provider):
        sampler = sampler_class(**options, seed=0, on_error="raise")
        unused = pickle.dumps(sampler)
        expected = [trial.params for trial in run(sampler, bowl, 4).trials]
        used = pickle.dumps(sampler)
        assert provider.requests
        for each in (pickle.loads(unused), pickle.loads(used), copy.deepcopy(sampler)):
            assert [trial.params for trial in run(each, bowl, 4).trials] == expected
        for secret in (KEY, HEADER):
            assert secret.encode() not in unused + used

    @pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, partial(clone, safe=False)])
    def test_a_copy_keeps_a_key_given_in_code(self, named, make_chat, provider, copied):
        provider.key = KEY
        for sampler in (asking(model=make_chat()), asking(**named, api_key=KEY)):
            assert column(run(copied(sampler), line, 1), "source") == ["model"]

    def test_an_advisor_is_kept_without_its_key(self, named, make_chat, provider):
        provider.usually = lambda request: Answer('{"x": 1}')
        pickled = pickle.dumps(LLMGreedySampler(**named, advisor=make_chat(max_tokens=777)))
        assert KEY.encode() not in pickled
        assert b"optuna_llm." not in pickled
        run(pickle.loads(pickled), line, 2)
        assert [777 in request.body.values() for request in provider.requests] == [True, False]

    def test_a_study_opens_where_its_model_cannot_be_built(self, client, monkeypatch):
        pickled = pickle.dumps(
            run(asking(model=f"{client}:{MODELS[client]}", api_key=KEY), line, 1)
        )
        study = pickle.loads(pickled)
        with pytest.raises(ModelSetupError, match=r"pickle holds no key.*OPTUNA_LLM_API_KEY"):
            study.optimize(line, n_trials=1)
        monkeypatch.setenv("OPTUNA_LLM_API_KEY", KEY)
        study.optimize(line, n_trials=1)
        assert column(study, "source")[-1] == "model"

    def test_a_key_given_in_code_is_missed_loudly(self, make_chat, provider):
        provider.key = KEY
        sampler = pickle.loads(pickle.dumps(asking(model=make_chat())))
        with pytest.raises(ModelSetupError, match="key"):
            run(sampler, line, 1)

    def test_secrets_among_other_settings_are_left_out(self, make_chat):
        chat = make_chat(
            model_kwargs={"extra_headers": {"x-team": HEADER}}, metadata={"token": HEADER}
        )
        pickled = pickle.dumps(asking(model=chat.bind(extra_query={"code": HEADER})))
        assert HEADER.encode() not in pickled

    def test_an_address_with_a_password_is_not_swapped_for_the_default(
        self, make_chat, client, provider, elsewhere, monkeypatch
    ):
        monkeypatch.setenv(f"{client.upper()}_API_KEY", KEY)
        chat = make_chat(base_url=provider.url(client).replace("//", f"//me:{HEADER}@"))
        pickled = pickle.dumps(asking(model=chat))
        assert HEADER.encode() not in pickled
        with pytest.raises(ModelSetupError, match="address"):
            run(pickle.loads(pickled), line, 1)
        assert not elsewhere.requests

    def test_an_address_from_the_environment_does_not_change_silently(
        self, client, provider, monkeypatch
    ):
        monkeypatch.setenv(f"{client.upper()}_API_KEY", KEY)
        pickled = pickle.dumps(asking(model=f"{client}:{MODELS[client]}"))
        monkeypatch.setenv(f"{client.upper()}_BASE_URL", provider.url(client))
        with pytest.raises(ModelSetupError, match="address"):
            run(pickle.loads(pickled), line, 1)
        assert not provider.requests


class TestEchoedSecrets:
    @pytest.mark.parametrize("on_error", ["fallback", "raise"])
    @pytest.mark.parametrize("status", [200, 401, 500])
    def test_they_reach_no_message_log_or_storage(
        self, make_chat, provider, status, on_error, caplog, monkeypatch, tmp_path
    ):
        def echo(request):
            key = request.headers.get("x-api-key") or request.headers["authorization"].split()[1]
            text = f"You sent {key} and {request.headers['x-team']}"
            return Answer(text) if status == 200 else Failure(status, text)

        provider.usually = echo
        monkeypatch.setattr(logging.getLogger("optuna"), "propagate", True)
        caplog.set_level(logging.INFO, "optuna")
        caplog.set_level(logging.INFO)
        chat = make_chat(default_headers={"x-team": HEADER}, max_retries=0)
        journal = optuna.storages.journal.JournalFileBackend(str(tmp_path / "journal"))
        sampler = asking(model=chat.with_config(tags=["tuning"]), on_error=on_error)
        study = optuna.create_study(
            sampler=sampler, storage=optuna.storages.JournalStorage(journal)
        )

        seen = [repr(sampler), str(sampler)]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                study.optimize(line, n_trials=1)
            except (ModelError, ModelSetupError) as error:
                seen += [*traceback.format_exception(error), repr(error.__context__)]
        seen += [caplog.text, *map(str, caught), (tmp_path / "journal").read_text()]
        everything = "\n".join(seen)
        assert "You sent [redacted] and [redacted]" in everything
        assert KEY not in everything
        assert HEADER not in everything


class TestNames:
    def test_a_hosted_model_is_named_by_provider_and_model(self, named, make_chat):
        chat = make_chat().with_retry()
        unpickled = pickle.loads(pickle.dumps(asking(model=chat)))
        for sampler in (asking(**named), asking(model=chat), unpickled):
            assert get_calls(run(sampler, line, 1).trials[0])[0].model == named["model"]

    def test_a_function_is_named_without_its_arguments(self):
        def oracle(prompt, schema, key):
            return propose(7)

        assert get_calls(first_trial(model=partial(oracle, key=KEY)))[0].model == "oracle"


class TestFunctions:
    def test_one_that_hangs_times_out(self):
        released = threading.Event()
        trial = first_fallback(model=lambda prompt, schema: released.wait(), timeout=0.05)
        released.set()
        assert "timed out" in trial.user_attrs["llm:rationale"]

    @pytest.mark.parametrize("function", [lambda prompt: "", lambda prompt, schema: {"x": 1}])
    def test_one_that_breaks_the_contract_raises(self, function):
        with pytest.raises(ModelSetupError, match="A function model takes"):
            first_trial(model=function)

    def test_a_wrong_key_inside_one_raises(self, make_chat, provider):
        provider.key = "another"
        with pytest.raises(ModelSetupError, match="API key"):
            first_trial(model=lambda prompt, schema: make_chat().invoke(prompt).text)


@pytest.mark.parametrize(
    ("advisor", "is_beside"),
    [
        (f"openai:{MODELS['openai']}", True),
        (f"anthropic:{MODELS['anthropic']}", False),
        (MODELS["anthropic"], False),
    ],
)
def test_an_advisor_shares_the_server_unless_it_has_another_provider(
    provider, elsewhere, monkeypatch, advisor, is_beside
):
    for client in MODELS:
        monkeypatch.setenv(f"{client.upper()}_API_KEY", KEY)
    provider.script = [Answer('{"x": 1}'), Answer('{"x": 1}')]
    elsewhere.script = [Answer('{"x": 1}')]
    run(LLMGreedySampler(advisor=advisor, **provider.options("openai")), line, 2)
    assert (len(provider.requests), len(elsewhere.requests)) == ((2, 0) if is_beside else (1, 1))
