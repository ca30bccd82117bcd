"""The server's paths."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib.metadata import version

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from fedmosaic.errors import InputError
from fedmosaic.numerics.kernels import cores
from fedmosaic.serving.server import lifting, v1, v2
from fedmosaic.serving.server.admission import BODY, refusal
from fedmosaic.serving.server.rows import TooLargeError
from fedmosaic.serving.server.scoring import Scorer
from fedmosaic.serving.server.service import Service
from fedmosaic.serving.server.settings import SMALL_BYTES


class Routes:
    def __init__(self, service: Service) -> None:
        self._service, self._name = service, service.settings.name
        # Part of the work holds the interpreter, so more threads would only take more memory.
        self._threads = ThreadPoolExecutor(min(cores(), 4), "scoring")
        lifting.load_kernels()
        models = "/v2/models/{name}", "/v2/models/{name}/versions/{version}"
        routes = [
            *(Route(f"{model}/infer", self._infer, methods=["POST"]) for model in models),
            Route("/v1/models/{name}:predict", self._predict, methods=["POST"]),
            *(Route(f"{model}/ready", self._model_ready) for model in models),
            *(Route(f"{model}/monitor", self._monitor) for model in models),
            *(Route(model, self._model) for model in models),
            Route("/", JSONResponse({"status": "alive"}), methods=["GET"]),
            Route("/v2/health/live", JSONResponse({"live": True}), methods=["GET"]),
            Route("/v2/health/ready", self._ready),
            Route("/v2", self._server),
            Route("/v2/models", self._models),
            Route("/v1/models", self._models),
            Route("/v1/models/{name}", self._model_ready),
            Route("/metrics", self._metrics),
        ]
        self._router = Router(routes, redirect_slashes=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self  # With this, the router raises its 404 and 405, and they can be JSON too.
        try:
            await self._router(scope, receive, send)
            return
        except HTTPException as error:
            response = refusal(error.status_code, error.detail)
            response.headers.update(error.headers or {})
        except InputError as error:
            response = refusal(413 if isinstance(error, TooLargeError) else 400, str(error))
        except RecursionError:
            response = refusal(400, "The body is nested too deeply.")
        await response(scope, receive, send)

    def _scorer(self, request: Request) -> Scorer:
        scorer, asked = self._service.scorer, request.path_params
        if asked["name"] != self._name:
            raise HTTPException(404, "There is no such model. /v2/models lists the one that is served.")
        if scorer is None:
            raise HTTPException(503, "No model has been promoted yet.")
        if asked.get("version", scorer.version) != scorer.version:
            raise HTTPException(404, "That version is not served. Leave the version out of the path.")
        return scorer

    async def _infer(self, request: Request) -> Response:
        scorer, body = self._scorer(request), request.scope[BODY]
        read = partial(v2.Inference, self._name, scorer, body, request.headers.get(v2.JSON_LENGTH))
        return await self._score(scorer, read, len(body))

    async def _predict(self, request: Request) -> Response:
        scorer, body = self._scorer(request), request.scope[BODY]
        return await self._score(scorer, partial(v1.Prediction, scorer, body), len(body))

    async def _score(
        self, scorer: Scorer, read: Callable[[], v1.Prediction | v2.Inference], size: int
    ) -> Response:
        def work() -> tuple[bytes, dict[str, str]]:
            call = read()
            return call.answer(scorer.judge([call.rows]))

        if size > SMALL_BYTES:
            body, headers = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        else:
            call = read()
            body, headers = call.answer(await scorer.judge_soon(call.rows))
        return Response(body, headers=headers)

    async def _ready(self, request: Request) -> Response:
        ready = self._service.scorer is not None
        return JSONResponse({"ready": ready}, 200 if ready else 503)

    async def _model_ready(self, request: Request) -> Response:
        if request.path_params["name"] == self._name and self._service.scorer is None:
            return JSONResponse({"name": self._name, "ready": False}, 503)
        self._scorer(request)
        return JSONResponse({"name": self._name, "ready": True})

    async def _server(self, request: Request) -> Response:
        return JSONResponse(
            {"name": "fedmosaic", "version": version("fedmosaic"), "extensions": ["binary_tensor_data"]}
        )

    async def _models(self, request: Request) -> Response:
        return JSONResponse({"models": [self._name]})

    async def _model(self, request: Request) -> Response:
        return JSONResponse(v2.describe(self._name, self._scorer(request)))

    async def _monitor(self, request: Request) -> Response:
        scorer = self._scorer(request)
        status = await asyncio.to_thread(scorer.monitor.status)
        return JSONResponse({"name": self._name, "version": scorer.version, **asdict(status)})

    async def _metrics(self, request: Request) -> Response:
        text = await asyncio.to_thread(generate_latest, self._service.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
