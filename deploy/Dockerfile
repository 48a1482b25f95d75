# Build from the repository's root: docker build -f deploy/Dockerfile -t inkgate .
ARG BASE=python:3.11-slim

FROM $BASE AS build
WORKDIR /src
COPY deploy/requirements.txt deploy/
RUN python -m venv /opt/inkgate
RUN /opt/inkgate/bin/pip install --no-cache-dir -r deploy/requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY schemas/inkgate_schemas schemas/inkgate_schemas
COPY core/inkgate_core core/inkgate_core
COPY streams/inkgate_streams streams/inkgate_streams
RUN /opt/inkgate/bin/pip install --no-cache-dir --no-deps . && /opt/inkgate/bin/pip check
RUN NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/opt/inkgate/kernels /opt/inkgate/bin/python -c \
    "from inkgate_streams.warm_up import warm_up; warm_up()"

FROM $BASE
RUN useradd --uid 10001 --no-create-home inkgate && install -d -o inkgate -m 700 /var/lib/inkgate
COPY --from=build /opt/inkgate /opt/inkgate
COPY deploy/entrypoint /usr/local/bin/inkgate
# Kernels for the generic processor run on every one of the image's architecture.
ENV NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/tmp/kernels
USER 10001
WORKDIR /var/lib/inkgate
VOLUME /var/lib/inkgate
ENTRYPOINT ["inkgate"]
CMD ["run"]
