"""One reply, written in each wire format: whole, and as a stream of small pieces."""

import json
from dataclasses import dataclass


@dataclass
class Say:
    """`calls` are (tool, arguments); `usage` is (input, output) tokens or None; `stop` is the raw reason."""

    text: str = ""
    calls: tuple = ()
    reasoning: str | None = None
    usage: tuple | None = (100, 10)
    cached: int = 0
    stop: str | None = None
    model: str | None = None
    namespace: str | None = None


def sse(events):
    def block(event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"

    return "".join(map(block, events))


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def numbered(say, request):
    """Ids depend on the conversation alone, so that the same run always gets the same ones."""
    return [(f"id_{len(request.history)}_{n}", name, args) for n, (name, args) in enumerate(say.calls)]


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def message(say, request):
    content = [{"type": "thinking", "thinking": say.reasoning, "signature": "sig"}] if say.reasoning else []
    content += [{"type": "text", "text": say.text}] if say.text else []
    content += [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in numbered(say, request)]
    body = {"id": "msg_1", "type": "message", "role": "assistant", "content": content}
    body |= {"model": say.model or request.body["model"]}
    body |= {"stop_reason": say.stop or ("tool_use" if say.calls else "end_turn")}
    if say.usage:
        body["usage"] = {"input_tokens": say.usage[0], "output_tokens": say.usage[1]}
        body["usage"] |= {"cache_read_input_tokens": say.cached, "cache_creation_input_tokens": 0}
    return body


def message_stream(body):
    usage = body.get("usage")
    start = body | {"content": [], "stop_reason": None, "usage": usage and usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        match block["type"]:
            case "text":
                empty, deltas = {"text": ""}, [("text_delta", "text", part) for part in halves(block["text"])]
            case "thinking":
                empty = {"thinking": "", "signature": ""}
                deltas = [("thinking_delta", "thinking", part) for part in halves(block["thinking"])]
                deltas.append(("signature_delta", "signature", block["signature"]))
            case "tool_use":
                parts = halves(as_text(block["input"] or ""))
                empty, deltas = {"input": {}}, [("input_json_delta", "partial_json", part) for part in parts]
            case _:
                empty, deltas = {}, []
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for kind, key, part in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: part}}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": body["stop_reason"], "stop_details": body.get("stop_details")}
    final = usage and {"output_tokens": usage["output_tokens"], "input_tokens": None}
    yield {"type": "message_delta", "delta": delta, "usage": final}
    yield {"type": "message_stop"}


def openai_usage(say, prompt, output):
    usage = {prompt: say.usage[0] + say.cached, output: say.usage[1]}
    return usage | {"total_tokens": sum(usage.values()), f"{prompt}_details": {"cached_tokens": say.cached}}


def completion(say, request):
    said = {"role": "assistant", "content": say.text or None}
    if say.reasoning is not None:
        said["reasoning_content"] = say.reasoning
    if say.calls:
        said["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": as_text(args)}}
            for call_id, name, args in numbered(say, request)
        ]
    choice = {
        "index": 0,
        "message": said,
        "finish_reason": say.stop or ("tool_calls" if say.calls else "stop"),
    }
    usage = say.usage and openai_usage(say, "prompt_tokens", "completion_tokens")
    head = {"id": "chat_1", "object": "chat.completion", "created": 1}
    return head | {"model": say.model or request.body["model"], "choices": [choice], "usage": usage}


def completion_stream(body):
    (choice,) = body["choices"]
    said = choice["message"]
    deltas = [{"role": "assistant"}]
    for key in ("reasoning_content", "content"):
        deltas += [{key: part} for part in halves(said[key])] if said.get(key) is not None else []
    for index, call in enumerate(said.get("tool_calls", [])):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": {"name": call["function"]["name"]}}]}
        )
        for part in halves(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
    head = {"id": body["id"], "model": body["model"]}
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield head | {"choices": [], "usage": body["usage"]}
    yield "[DONE]"


def response(say, request):
    output = []
    if say.reasoning:
        summary = [{"type": "summary_text", "text": say.reasoning}]
        output.append({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"})
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    for call_id, name, args in numbered(say, request):
        call = {"call_id": call_id, "name": name, "arguments": as_text(args)}
        call |= {"namespace": say.namespace} if say.namespace else {}
        output.append({"type": "function_call", "id": f"fc_{call_id}"} | call)
    return {
        "id": "resp_1",
        "model": say.model or request.body["model"],
        "status": "incomplete" if say.stop else "completed",
        "incomplete_details": say.stop and {"reason": say.stop},
        "error": None,
        "output": output,
        "usage": say.usage and openai_usage(say, "input_tokens", "output_tokens"),
    }


def response_stream(body):
    yield {"type": "response.created", "response": body | {"status": "in_progress", "output": []}}
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


FORMATS = {
    "anthropic": (message, message_stream),
    "openai_compatible": (completion, completion_stream),
    "openai_responses": (response, response_stream),
}
