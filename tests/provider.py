"""A scripted server on loopback that speaks each provider's protocol.

No model stands behind it. It enforces each provider's rules for schemas, plays the faults that a
test asks for, and keeps its own account of tokens.
"""

from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from http.server import ThreadingHTTPServer
import json
import re
import sys
import threading
from urllib.parse import unquote

from tests.fakes import random_model

MODELS = {"openai": "gpt-6-luna", "anthropic": "claude-sonnet-5-6"}
RESPONSES_MODEL = "gpt-5.6-sol"  # LangChain asks this one through the Responses API.
UNPRICED_MODEL = "llama3:8b"
OTHER_MODELS = {
    "azure_openai": MODELS["openai"],
    "bedrock": "us.anthropic.claude-haiku-4-5-20251001-v1:0",
    "google_genai": "gemini-2.5-flash",
    "ollama": UNPRICED_MODEL,
    "openrouter": "openai/gpt-4o-mini",
}
_BASE_PATHS = {"openai": "/v1", "openrouter": "/api/v1"}
_PATHS = {
    "openai": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "azure": "/openai/deployments/(.+)/chat/completions",
    "bedrock": "/model/(.+)/converse",
    "gemini": "/v1beta/models/(.+):generateContent",
    "ollama": "/api/chat",
    "openrouter": "/api/v1/chat/completions",
}


@dataclass
class Answer:
    """A billed reply. Its text is by default the provider's ``model``'s."""

    text: str | None = None
    finish: str = "stop"  # or "length", "refusal", "content_filter"
    thinking: str | None = None
    has_usage: bool = True
    input_tokens: int | None = None  # by default a quarter of the prompt's characters
    cache_read: int = 0
    cache_write: int = 0
    cache_lifetime: str = "5m"


@dataclass
class Failure(Exception):
    status: int
    message: str = "Scripted failure."
    code: str | None = None
    retry_after: str | None = "0"


@dataclass
class Garbage:
    body: str
    content_type: str = "application/json"


HANG, TRICKLE, DROP = "hang", "trickle", "drop"


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    tokens: tuple[int, int] | None = None  # input and output, once billed

    @property
    def api(self):
        return next((api for api, path in _PATHS.items() if re.fullmatch(path, self.path)), None)

    @property
    def model(self):
        return self.body.get("model") or unquote(re.fullmatch(_PATHS[self.api], self.path)[1])

    @property
    def key(self):
        names = ("x-api-key", "api-key", "x-goog-api-key", "authorization")
        return next(filter(None, map(self.headers.get, names)), "").removeprefix("Bearer ")

    @property
    def prompt(self):
        if self.api == "gemini":
            return self.body["contents"][-1]["parts"][0]["text"]
        content = self.body.get("messages", self.body.get("input"))[-1]["content"]
        return content if isinstance(content, str) else content[0]["text"]

    @property
    def format(self):
        return (
            self.body.get("response_format", {}).get("json_schema")
            or self.body.get("text", {}).get("format")
            or self.body.get("output_config", {}).get("format")
            or {}
        )

    @property
    def schema(self):
        if bedrock := self.body.get("outputConfig"):
            return json.loads(bedrock["textFormat"]["structure"]["jsonSchema"]["schema"])
        gemini = self.body.get("generationConfig", {}).get("responseJsonSchema")
        return gemini or self.body.get("format") or self.format.get("schema")


def follow_schema(prompt, schema):
    """A random valid reply. Anthropic's client moves bounds into descriptions; they count too."""

    def with_bounds(node):
        described = re.findall(r"(minimum|maximum): ([^,}]+)", str(node.get("description")))
        return node | {name: json.loads(bound) for name, bound in described if "type" in node}

    return random_model(prompt, json.loads(json.dumps(schema), object_hook=with_bounds))


class Provider(ThreadingHTTPServer):
    """Plays ``script`` one step a request, and after it whatever ``usually(request)`` gives."""

    request_queue_size = 64

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Handler)
        self._scheme = "https" if tls else "http"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.script = []
        self.usually = lambda request: Answer()
        self.model = follow_schema
        self.key = None
        self.takes_schemas = True
        self.requests = []
        self.closing = threading.Event()
        self._arrival = threading.Condition()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def url(self, client):
        return f"{self._scheme}://127.0.0.1:{self.server_port}{_BASE_PATHS.get(client, '')}"

    def options(self, client="openai"):
        """A sampler's arguments for reaching this server."""
        return {
            "model": f"{client}:{(MODELS | OTHER_MODELS)[client]}",
            "base_url": self.url(client),
        }

    @property
    def billed(self):
        """Input and output tokens in all."""
        tokens = [request.tokens for request in self.requests if request.tokens]
        return sum(i for i, _ in tokens), sum(o for _, o in tokens)

    def wait_for(self, n_requests):
        with self._arrival:
            assert self._arrival.wait_for(lambda: len(self.requests) >= n_requests, 120)

    def receive(self, request):
        """The step to play."""
        with self._arrival:
            self.requests.append(request)
            self._arrival.notify_all()
            try:
                self._check(request)
            except Failure as failure:
                return failure
            if self.script:
                return self.script.pop(0)
        return self.usually(request)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Clients hang up on purpose.
            super().handle_error(request, client_address)

    def _check(self, request):
        if self.key and request.key != self.key:
            status, code = _WRONG_KEY.get(request.api, (401, "invalid_api_key"))
            raise Failure(status, f"Incorrect API key provided: {request.key}", code)
        if not request.api:
            raise Failure(404, f"No such path: {request.path}")
        known = (*MODELS.values(), *OTHER_MODELS.values(), RESPONSES_MODEL, "deepseek-chat")
        if request.model not in known:
            raise Failure(404, f"No such model: {request.model}", "model_not_found")
        if request.body.get("temperature", 1) != 1:
            raise Failure(400, "This model takes only the default temperature.")
        if request.schema and not self.takes_schemas:
            if request.api == "ollama":
                raise Failure(500, "invalid JSON schema in format")
            raise Failure(400, "This server has no structured output.")
        if request.api == "anthropic":
            _require("max_tokens" in request.body, "max_tokens is required")
        if request.schema and request.api in ("anthropic", "bedrock"):
            check_anthropic_schema(request.schema)
        elif request.schema and request.api not in ("gemini", "ollama"):
            _require(request.format.get("strict"), "these tests expect strict mode")
            check_openai_schema(request.schema)


def check_openai_schema(root):
    _require(root.get("type") == "object", "the root must be an object")
    for node in _nodes(root):
        _check_common_rules(node, forbidden={"allOf", "oneOf", "not", "if", "prefixItems"})
        names = node.get("properties", {})
        _require(set(names) == set(node.get("required", [])), "every property must be required")
        _require("$ref" not in node or len(node) == 1, "$ref must stand alone")
        literals = "".join(map(str, [*names, *node.get("enum", [])]))
        _require(not {'"', "\n"} & set(literals), "literals may hold no quote or line break")
    _require(sum(len(node.get("enum", [])) for node in _nodes(root)) <= 1000, "too many choices")


def check_anthropic_schema(root):
    bounds = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    lengths = {"minLength", "maxLength", "maxItems"}
    for node in _nodes(root):
        _check_common_rules(node, forbidden={"oneOf", "not", *bounds, *lengths})
        _require(node.get("minItems", 0) <= 1, "minItems must be 0 or 1")
        _require("anyOf" not in node or "type" not in node, "anyOf must stand without type")
    for name, definition in root.get("$defs", {}).items():
        references = [node.get("$ref") for node in _nodes(definition)]
        _require(f"#/$defs/{name}" not in references, "schemas may not be recursive")


def _check_common_rules(node, forbidden):
    _require(not forbidden & set(node), f"unsupported keywords: {forbidden & set(node)}")
    _require({"type", "anyOf", "$ref", "enum", "const"} & set(node), "a type is missing")
    if node.get("type") == "object":
        _require(node.get("additionalProperties") is False, "objects must be closed")


def _nodes(node):
    yield node
    children = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    for child in [*children, *node.get("anyOf", []), *filter(None, [node.get("items")])]:
        yield from _nodes(child)


def _require(holds, rule):
    if not holds:
        raise Failure(400, f"Invalid schema: {rule}.")


def _chat_completion(answer, text, n_input, n_output):
    refused = answer.finish == "refusal"
    message = {"role": "assistant", "content": None if refused else text}
    message |= {"refusal": "No." if refused else None, "reasoning_content": answer.thinking}
    finish = "stop" if refused else answer.finish
    return {
        "object": "chat.completion",
        "created": 0,
        "system_fingerprint": None,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": n_input,
            "completion_tokens": n_output,
            "total_tokens": n_input + n_output,
            "prompt_tokens_details": _openai_cache(answer),
        },
    }


def _response(answer, text, n_input, n_output):
    content = {"type": "output_text", "text": text, "annotations": []}
    if answer.finish == "refusal":
        content = {"type": "refusal", "refusal": "No."}
    output = [{"type": "message", "id": "msg_1", "role": "assistant", "content": [content]}]
    if answer.thinking:
        summary = [{"type": "summary_text", "text": answer.thinking}]
        output.insert(0, {"type": "reasoning", "id": "rs_1", "summary": summary})
    cut = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(answer.finish)
    return {
        "object": "response",
        "status": "incomplete" if cut else "completed",
        "incomplete_details": cut and {"reason": cut},
        "output": output,
        "usage": {
            "input_tokens": n_input,
            "output_tokens": n_output,
            "total_tokens": n_input + n_output,
            "input_tokens_details": _openai_cache(answer),
        },
    }


def _openai_cache(answer):
    return {"cached_tokens": answer.cache_read, "cache_write_tokens": answer.cache_write}


def _anthropic_message(answer, text, n_input, n_output):
    content = [{"type": "text", "text": text}]
    if answer.thinking:
        content.insert(0, {"type": "thinking", "thinking": answer.thinking, "signature": "x"})
    writes = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0}
    writes[f"ephemeral_{answer.cache_lifetime}_input_tokens"] = answer.cache_write
    return {
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": {"stop": "end_turn", "length": "max_tokens"}.get(answer.finish, "refusal"),
        "usage": {
            "input_tokens": n_input - answer.cache_read - answer.cache_write,
            "output_tokens": n_output,
            "cache_read_input_tokens": answer.cache_read,
            "cache_creation_input_tokens": answer.cache_write,
            "cache_creation": writes,
        },
    }


def _bedrock_message(answer, text, n_input, n_output):
    usage = {"inputTokens": n_input, "outputTokens": n_output, "totalTokens": n_input + n_output}
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": text}]}},
        "stopReason": {"stop": "end_turn", "length": "max_tokens"}[answer.finish],
        "usage": usage,
        "metrics": {"latencyMs": 1},
    }


def _gemini_message(answer, text, n_input, n_output):
    finish = {"stop": "STOP", "length": "MAX_TOKENS"}[answer.finish]
    content = {"role": "model", "parts": [{"text": text}]}
    return {
        "candidates": [{"content": content, "finishReason": finish}],
        "usageMetadata": {"promptTokenCount": n_input, "candidatesTokenCount": n_output},
    }


def _ollama_message(answer, text, n_input, n_output):
    return {
        "message": {"role": "assistant", "content": text},
        "done": True,
        "done_reason": answer.finish,
        "prompt_eval_count": n_input,
        "eval_count": n_output,
    }


_REPLIES = {
    "openai": _chat_completion,
    "responses": _response,
    "anthropic": _anthropic_message,
    "azure": _chat_completion,
    "bedrock": _bedrock_message,
    "gemini": _gemini_message,
    "ollama": _ollama_message,
    "openrouter": _chat_completion,
}
_WRONG_KEY = {"gemini": (400, "API_KEY_INVALID"), "bedrock": (403, "AccessDeniedException")}
_AWS_ERRORS = {
    400: "ValidationException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


def _error(api, failure):
    """The body and the headers of an error."""
    headers = {"retry-after": failure.retry_after} if failure.retry_after else {}
    if api == "bedrock":
        kind = failure.code or _AWS_ERRORS[failure.status]
        return {"message": failure.message}, headers | {"x-amzn-errortype": kind}
    if api == "gemini":
        details = [{"reason": failure.code}, {"retryDelay": f"{failure.retry_after}s"}]
        error = {"code": failure.status, "message": failure.message, "details": details}
        return {"error": error}, {}
    if api == "ollama":
        return {"error": failure.message}, headers
    code = failure.status if api == "openrouter" else failure.code
    return {"error": {"type": "error", "message": failure.message, "code": code}}, headers


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path.partition("?")[0], headers, body)
        step = self.server.receive(request)
        if isinstance(step, Answer):
            self._answer(request, step)
        elif isinstance(step, Failure):
            body, headers = _error(request.api, step)
            self._send(step.status, json.dumps(body), headers=headers)
        elif isinstance(step, Garbage):
            self._send(200, step.body, step.content_type)
        elif step == HANG:
            self.server.closing.wait()
        elif step == TRICKLE:
            self.send_response(200)
            self.end_headers()
            while not self.server.closing.wait(0.02):
                self.wfile.write(b" ")

    def _answer(self, request, answer):
        text = answer.text or self.server.model(request.prompt, request.schema)
        n_input = len(request.prompt) // 4 + answer.cache_read + answer.cache_write
        request.tokens = answer.input_tokens or n_input, len(text + (answer.thinking or "")) // 4
        reply = _REPLIES[request.api](answer, text, *request.tokens)
        if not answer.has_usage:
            del reply["usage"]
        self._send(200, json.dumps({"id": "1", "model": request.model, **reply}))

    def _send(self, status, body, content_type="application/json", headers=None):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", len(body.encode()))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
