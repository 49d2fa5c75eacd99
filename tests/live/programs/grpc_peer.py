"""A gRPC server (`serve PORT`), or a client (`call PORT`) that makes the call named on each line of its input."""
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

SERVICE = "shop.v1.Stock"


def serve(port):
    def refuse(request, context):
        context.abort(grpc.StatusCode.NOT_FOUND, "no such item")

    def break_off(request, context):
        yield request
        context.abort(grpc.StatusCode.UNAVAILABLE, "shelf fell over")

    def watch(request, context):
        ended = threading.Event()
        context.add_callback(ended.set)
        yield request
        ended.wait()

    server = grpc.server(ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(SERVICE, {
        "Get": grpc.unary_unary_rpc_method_handler(lambda request, _: request),
        "Large": grpc.unary_unary_rpc_method_handler(lambda request, _: request * 50_000),
        "Refuse": grpc.unary_unary_rpc_method_handler(refuse),
        "List": grpc.unary_stream_rpc_method_handler(lambda request, _: iter([request] * 20)),
        "Break": grpc.unary_stream_rpc_method_handler(break_off),
        "Watch": grpc.unary_stream_rpc_method_handler(watch),
        "Upload": grpc.stream_unary_rpc_method_handler(lambda requests, _: b"".join(requests)),
        "Chat": grpc.stream_stream_rpc_method_handler(lambda requests, _: requests),
    })])
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    print("listening", flush=True)
    server.wait_for_termination()


def call(port):
    channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
    watches = []
    for line in sys.stdin:
        name = line.strip()
        path, messages = f"/{SERVICE}/{name}", iter([b"item"] * 20)
        try:
            if name == "Watch":
                watches.append(channel.unary_stream(path)(b"item"))
                next(watches[-1])
            elif name in ("List", "Break"):
                list(channel.unary_stream(path)(b"item"))
            elif name == "Upload":
                channel.stream_unary(path)(messages)
            elif name == "Chat":
                list(channel.stream_stream(path)(messages))
            else:
                channel.unary_unary(path)(b"item", metadata=[("authorization", "Bearer sesame")])
            print(0, flush=True)
        except grpc.RpcError as error:
            print(error.code().value[0], flush=True)


if __name__ == "__main__":
    {"serve": serve, "call": call}[sys.argv[1]](sys.argv[2])
