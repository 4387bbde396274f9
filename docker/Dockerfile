# Two images: `web`, which has no torch and also runs the export worker, and `trainer`.

FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/src/constraints.txt PYTHONUNBUFFERED=1 FECHNER_HOME=/data
RUN useradd --uid 1000 --create-home fechner && install -d -o fechner -m 700 /data
WORKDIR /src
COPY pyproject.toml constraints.txt ./
COPY docker/requirements.py docker/
RUN python docker/requirements.py web > web.txt && pip install --requirement web.txt
ENTRYPOINT ["fechner"]

FROM base AS web
COPY . .
RUN pip install --no-deps .
USER 1000
WORKDIR /data
ENV FECHNER_HOST=0.0.0.0 FECHNER_JOBS=none
EXPOSE 8000
CMD ["serve"]

FROM base AS trainer
# OpenCV, for corrupted images, needs the two libraries. torch.compile needs a compiler.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ libgl1 libglib2.0-0 && rm -r /var/lib/apt/lists
RUN python docker/requirements.py trainer > trainer.txt && pip install --requirement trainer.txt
COPY . .
RUN pip install --no-deps .
USER 1000
WORKDIR /data
ENV FECHNER_JOBS=training HF_HOME=/data/huggingface
CMD ["worker"]
