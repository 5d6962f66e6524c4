FROM python:3.12-slim AS build
# Linux's default PyTorch includes CUDA, which the GPU profile needs. The CPU index makes a far smaller image.
ARG TORCH_INDEX=
RUN python -m venv /opt/upstander
ENV PATH=/opt/upstander/bin:$PATH PIP_NO_CACHE_DIR=1
RUN pip install torch ${TORCH_INDEX:+--index-url "$TORCH_INDEX"}
COPY . /source
RUN pip install /source

FROM python:3.12-slim
RUN useradd --create-home --uid 10001 upstander && install -d -o upstander /home/upstander/.cache
COPY --from=build /opt/upstander /opt/upstander
ENV PATH=/opt/upstander/bin:$PATH
USER 10001
WORKDIR /home/upstander
ENTRYPOINT ["upstander"]
CMD ["--help"]
