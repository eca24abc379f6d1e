# One image for the Flex Template's launcher and for Dataflow's workers. Build it from the project's root:
#     docker build --platform linux/amd64 --file deploy/Dockerfile .

# Beam's version must be that of constraints.txt. Only one program is taken from each of these images.
FROM apache/beam_python3.14_sdk:2.79.0 AS beam
FROM gcr.io/dataflow-templates-base/python314-template-launcher-base:latest AS launcher

FROM python:3.14-slim-trixie
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/

WORKDIR /template
COPY constraints.txt pyproject.toml LICENSE README.md source/
COPY coterie source/coterie
COPY pipeline source/pipeline
COPY schemas source/schemas
COPY transforms source/transforms
RUN pip install --no-cache-dir --constraint source/constraints.txt './source[bigquery,gcp,postgres]' \
    && rm -r source

# Kernels compiled for the building machine's processor would be compiled again on every worker.
ENV NUMBA_CPU_NAME=generic
COPY deploy/compile_kernels.py deploy/launcher.py ./
RUN python compile_kernels.py

# Workers have no route to the internet and need none: nothing is installed when a job starts.
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/launcher.py
ENTRYPOINT ["/opt/apache/beam/boot"]
