"""The real clients of Azure, Bedrock, Gemini, Ollama and OpenRouter, against a scripted server."""

from importlib import import_module
import os
import pickle
import socket
import ssl
import threading

from optuna.distributions import FloatDistribution
import pytest

from optuna_llm import Budget
from optuna_llm import LLMGuidedSampler
from optuna_llm import ModelSetupError
from optuna_llm import get_calls
from optuna_llm.llm import faults
from tests.fakes import line
from tests.fakes import run
from tests.llm.test_providers import KEY
from tests.llm.test_providers import LINE
from tests.llm.test_providers import asking
from tests.llm.test_providers import first_fallback
from tests.llm.test_providers import first_trial
from tests.llm.test_providers import propose
from tests.llm.test_providers import reply
from tests.llm.test_providers import tokens
from tests.provider import DROP
from tests.provider import HANG
from tests.provider import OTHER_MODELS
from tests.provider import Answer
from tests.provider import Failure
from tests.provider import Provider

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]

OWN_KEY = "the.providers.own.key"
VARIABLES = {  # for the key and the address
    "azure_openai": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ENDPOINT_URL"),
    "google_genai": ("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
    "ollama": ("OLLAMA_API_KEY", "OLLAMA_HOST"),
    "openrouter": ("OPENROUTER_API_KEY", "OPENROUTER_API_BASE"),
}
CHATS = {
    "azure_openai": ("langchain_openai", "AzureChatOpenAI", "azure_endpoint"),
    "bedrock": ("langchain_aws", "ChatBedrockConverse", "base_url"),
    "google_genai": ("langchain_google_genai", "ChatGoogleGenerativeAI", "base_url"),
    "ollama": ("langchain_ollama", "ChatOllama", "base_url"),
    "openrouter": ("langchain_openrouter", "ChatOpenRouter", "base_url"),
}


@pytest.fixture
def tls(client, tmp_path):
    """Bedrock's client sends a key only over HTTPS."""
    if client != "bedrock":
        return None
    import trustme

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return context


@pytest.fixture
def provider(tls):
    with Provider(tls=tls) as provider:
        yield provider


@pytest.fixture(autouse=True)
def elsewhere(tls, monkeypatch, tmp_path):
    """Stands in for the providers' own hosts. No client finds a real account or address."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GEMINI_", "GOOGLE_", "OLLAMA_", "OPENROUTER_")):
            monkeypatch.delenv(name)
    settings = {
        "AWS_ACCESS_KEY_ID": "dummy-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_SESSION_TOKEN": "dummy-session",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "AWS_CA_BUNDLE": str(tmp_path / "authority.pem"),
        "OPENAI_API_VERSION": "2024-10-21",
    }
    with Provider(tls=tls) as elsewhere:
        settings |= {url: elsewhere.url(client) for client, (_, url) in VARIABLES.items()}
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        yield elsewhere


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(faults, "sleep", pauses.append)
    return pauses


@pytest.fixture(params=list(OTHER_MODELS))
def client(request):
    return request.param


@pytest.fixture
def named(provider, client):
    provider.key = KEY
    return provider.options(client) | {"api_key": KEY}


def own_chat(client, provider, **settings):
    package, name, url = CHATS[client]
    settings |= {url: provider.url(client), "model": OTHER_MODELS[client]}
    return getattr(import_module(package), name)(**settings)


def test_a_good_reply(named, client, provider):
    provider.script = [Answer(propose(7))]
    trial = first_trial(**named)
    assert trial.params == {"x": 7}
    assert provider.requests[0].schema
    assert tokens([trial]) == provider.billed
    assert ("llm:cost_usd" in trial.user_attrs) == (client != "ollama")


def test_the_default_samplers_schema_is_accepted(named, provider):
    provider.script = [Answer(reply(configurations=[{"x": 1}, {"x": 2}, {"x": 3}]))]
    assert run(LLMGuidedSampler(**named, search_space=LINE), line, 1).best_params == {"x": 1}
    (request,) = provider.requests
    assert request.schema


def test_a_wrong_key(named, provider):
    with pytest.raises(ModelSetupError, match=r"API key.*`api_key=`") as caught:
        first_trial(**named | {"api_key": "a.wrong.key"})
    assert "a.wrong.key" not in str(caught.value)
    assert len(provider.requests) == 1


@pytest.mark.parametrize("fault", [Failure(429), Failure(503), DROP], ids=str)
def test_a_passing_fault_is_retried_twice_and_no_more(named, provider, fault):
    provider.script = [fault, fault, Answer(propose(7)), fault, fault, fault]
    assert first_trial(**named).params == {"x": 7}
    first_fallback(**named)
    assert len(provider.requests) == 6


def test_a_rate_limits_pause_is_kept(named, client, provider, pauses):
    provider.script = [Failure(429, retry_after="37"), Answer(propose(7))]
    first_trial(**named)
    assert pauses == [1 if client == "ollama" else 37]  # Its client keeps no headers.


def test_a_rejected_schema_is_sent_once(named, provider):
    provider.takes_schemas = False
    provider.script = [Answer(propose(1)), Answer(propose(2))]
    assert [trial.value for trial in run(asking(**named), line, 2).trials] == [1, 2]
    assert [bool(request.schema) for request in provider.requests] == [True, False, False]


def test_a_cut_off_reply_is_paid_for_and_not_used(named, provider):
    provider.script = [Answer(propose(1), "length"), Answer(propose(2))]
    trial = first_trial(**named)
    assert trial.params == {"x": 2}
    assert "cut off" in get_calls(trial)[0].error
    assert tokens([trial]) == provider.billed


def test_a_request_that_hangs_ends_with_its_trial(named, provider):
    provider.script = [HANG]
    sampler_threads = set(threading.enumerate())
    trial = first_fallback(**named, timeout=1)
    assert "timed out" in trial.user_attrs["llm:rationale"]
    for thread in set(threading.enumerate()) - sampler_threads:
        if "process_request" not in thread.name:  # The server still holds the connection open.
            thread.join(30)
            assert not thread.is_alive()
    assert len(provider.requests) == 1


def test_a_slow_reply_is_waited_for(named, provider):
    def slowly(request):
        provider.closing.wait(0.3)
        return Answer(propose(7))

    provider.usually = slowly
    assert first_trial(**named).params == {"x": 7}
    assert len([request for request in provider.requests if request.tokens]) == 1


def test_a_refused_connection_is_retried(named, pauses):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        first_fallback(model=named["model"], base_url=url)
    assert pauses == [1, 2]


def test_a_providers_key_goes_to_its_own_address_alone(client, provider, elsewhere, monkeypatch):
    monkeypatch.setenv(VARIABLES[client][0], OWN_KEY)
    elsewhere.key = OWN_KEY
    for server in (provider, elsewhere):
        server.usually = lambda request: Answer(propose(7))
    first_trial(model=provider.options(client)["model"])
    first_trial(**elsewhere.options(client))

    for name in ("OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, OWN_KEY)
    first_trial(**provider.options(client))
    assert provider.requests
    assert not any(OWN_KEY in str(r) or "dummy" in str(r) for r in provider.requests)


def test_a_pickled_model_keeps_its_address(client, provider, monkeypatch):
    monkeypatch.setenv(VARIABLES[client][0], OWN_KEY)
    pickled = pickle.dumps(asking(model=provider.options(client)["model"]))
    monkeypatch.setenv(VARIABLES[client][1], provider.url(client))
    with pytest.raises(ModelSetupError, match="address"):
        run(pickle.loads(pickled), line, 1)
    assert not provider.requests


def test_a_users_chat_model_also_after_unpickling(client, provider, monkeypatch):
    provider.key = KEY
    provider.usually = lambda request: Answer(propose(7))
    monkeypatch.setenv(VARIABLES[client][0], KEY)
    sampler = asking(model=own_chat(client, provider))
    pickled = pickle.dumps(sampler)
    assert KEY.encode() not in pickled

    monkeypatch.setenv(VARIABLES[client][0], OWN_KEY)
    monkeypatch.setenv("OPTUNA_LLM_API_KEY", KEY)
    for each in (sampler, pickle.loads(pickled)):
        assert run(each, line, 1).best_params == {"x": 7}


@pytest.mark.parametrize(
    ("client", "unset", "cause"),
    [
        ("google_genai", "GOOGLE_API_KEY", "GOOGLE_API_KEY"),
        ("openrouter", "OPENROUTER_API_KEY", "OPENROUTER_API_KEY"),
        ("azure_openai", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"),
        ("azure_openai", "OPENAI_API_VERSION", "OPENAI_API_VERSION"),
        ("azure_openai", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_ENDPOINT"),
        ("bedrock", "AWS_REGION", "specify a region"),
    ],
)
def test_a_setup_error_shows_its_cause(client, unset, cause, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", OWN_KEY)  # no key for Azure
    monkeypatch.setenv(VARIABLES[client][0], OWN_KEY)
    monkeypatch.delenv(unset)
    with pytest.raises(ModelSetupError, match=cause) as caught:
        asking(model=f"{client}:{OTHER_MODELS[client]}")
    assert "provider:model" not in str(caught.value)
    assert OWN_KEY[:8] not in str(caught.value)


@pytest.mark.parametrize("client", ["bedrock"])
def test_bedrock_signs_with_aws_credentials_and_sets_no_reply_limit(elsewhere):
    elsewhere.script = [Answer(propose(7))]
    first_trial(model=f"bedrock:{OTHER_MODELS['bedrock']}", budget=Budget(usd=1))
    assert "Credential=dummy-id" in elsewhere.requests[-1].headers["authorization"]
    assert "maxTokens" not in elsewhere.requests[-1].body.get("inferenceConfig", {})


@pytest.mark.parametrize("client", ["ollama"])
@pytest.mark.parametrize("is_named", [True, False])
def test_ollama_is_asked_for_a_context_that_holds_the_prompt(provider, is_named):
    space = {f"weight_{i}": FloatDistribution(0, 1) for i in range(40)}
    options = {"model": own_chat("ollama", provider, temperature=1, top_k=5)}
    options = provider.options("ollama") if is_named else options
    sampler = asking(**options, search_space=space, task="Weigh 1, 2, 3. " * 500, on_error="raise")
    run(sampler, lambda trial: sum(trial.suggest_float(name, 0, 1) for name in space), 8)
    assert max(request.tokens[0] for request in provider.requests) > 2500
    for request in provider.requests:
        assert request.body["options"]["num_ctx"] > len(request.prompt) / 2
        assert is_named or request.body["options"]["top_k"] == 5


@pytest.mark.parametrize("client", ["openrouter"])
def test_openrouter_may_not_compress_the_prompt(provider):
    first_trial(**provider.options("openrouter"))
    assert provider.requests[0].body["plugins"] == [
        {"id": "context-compression", "enabled": False}
    ]
