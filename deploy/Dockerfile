# Build from the repository's root: docker build -f deploy/Dockerfile -t inkgate .
FROM python:3.11-slim AS build
WORKDIR /src
COPY deploy/requirements.txt deploy/
RUN python -m venv /opt/inkgate
RUN /opt/inkgate/bin/pip install --no-cache-dir -r deploy/requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY schemas/inkgate_schemas schemas/inkgate_schemas
COPY core/inkgate_core core/inkgate_core
COPY streams/inkgate_streams streams/inkgate_streams
RUN /opt/inkgate/bin/pip install --no-cache-dir --no-deps . && /opt/inkgate/bin/pip check

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home inkgate && install -d -o inkgate -m 700 /var/lib/inkgate
COPY --from=build /opt/inkgate /opt/inkgate
# Kernels are compiled for the processor that runs them, so their cache lives with the data.
ENV PATH=/opt/inkgate/bin:$PATH \
    INKGATE_DATA_DIR=/var/lib/inkgate/tables \
    NUMBA_CACHE_DIR=/var/lib/inkgate/kernels
USER 10001
WORKDIR /var/lib/inkgate
VOLUME /var/lib/inkgate
ENTRYPOINT ["inkgate"]
CMD ["run"]
