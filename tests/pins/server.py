"""An OpenAI-compatible loopback server whose replies depend only on the request."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OVERFLOW_MARKER = "OVERFLOW"
NO_ANSWER_MARKER = "NO_ANSWER"
PROBE_PROMPT = "Say hello."
REQUEST_KEYS = (
    *("seed", "messages", "model", "max_tokens", "temperature", "min_tokens", "ignore_eos"),
    *("logprobs", "top_logprobs", "continue_final_message", "add_generation_prompt"),
)


class DeterministicServer(ThreadingHTTPServer):
    """The model `plain` supports neither assistant prefixes nor log-probabilities; others do."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def drain_requests(self):
        """Return the requests since the last call, sorted, without the capability probes."""
        requests, self.requests = self.requests, []
        return sorted(
            (
                {key: body[key] for key in REQUEST_KEYS if key in body}
                for body in requests
                if body["messages"][0]["content"] != PROBE_PROMPT
            ),
            key=json.dumps,
        )


def generate_reply(body):
    """One reply in five states no answer, which exercises the answer triggers and follow-ups."""
    seed, last_message = body["seed"], body["messages"][-1]["content"]
    prompt = " ".join(message["content"] for message in body["messages"])
    answer = str(11 + seed % 3) if "How many" in prompt else f"({'ABC'[seed % 3]})"
    if body["max_tokens"] == 1:
        return "ABC"[seed % 3]
    if last_message.endswith("final answer is"):
        return f" {answer}."
    if "Give only" in last_message:
        return f"The answer is {answer}."
    if NO_ANSWER_MARKER in prompt:
        return " the records differ. That is all."
    reasoning = f" clue {seed % 97} {'perhaps' if seed % 4 == 0 else 'clearly'} applies."
    has_answer = seed % 5 and ("How many" in prompt or "(A)" in prompt)
    return reasoning + (f" So the answer is {answer}." if has_answer else " That is all.")


def create_chunk(token, body):
    choice = {"delta": {"content": token}}
    if body.get("logprobs") and body["model"] != "plain":
        # Two confidence levels, so that some votes tie and a weighted vote can differ.
        logprob = -0.1 if body["seed"] % 7 < 2 else -2.5
        top_logprobs = [
            {"token": label, "logprob": logprob if label == token else -3.0} for label in "ABC"
        ]
        choice["logprobs"] = {"content": [{"token": token, "top_logprobs": top_logprobs}]}
    return {"choices": [choice]}


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.send_text(200, json.dumps({"data": [{"id": "full"}, {"id": "plain"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        contents = [message["content"] for message in body["messages"]]
        if any(OVERFLOW_MARKER in content for content in contents):
            error = {"message": "This model's maximum context length is 128 tokens."}
            self.send_text(400, json.dumps({"error": error}))
            return
        prompt_tokens = sum(len(content.split()) + 4 for content in contents)
        if body.get("continue_final_message") and body["model"] != "plain":
            prompt_tokens -= 4
        tokens = re.findall(r"(?<=\()[A-C]|.+?(?:\(|$)", generate_reply(body))
        chunks = [
            *(create_chunk(token, body) for token in tokens),
            {
                "choices": [
                    {"delta": {}, "finish_reason": "stop" if body["seed"] % 11 else "length"}
                ]
            },
            {"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": len(tokens)}},
        ]
        events = "".join(f"data: {event}\n\n" for event in [*map(json.dumps, chunks), "[DONE]"])
        self.send_text(200, events, "text/event-stream")

    def send_text(self, status, text, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
