# The scaler sidecar. The build context is this folder, wherever the package is installed.
FROM python:3.11-slim

COPY requirements.txt /app/requirements.txt
RUN pip install --no-cache-dir --require-hashes --only-binary=:all: --requirement /app/requirements.txt

COPY . /app/eks_spot
# The root is read-only at run time, so compile now. The files keep the modes that they had on the building machine.
RUN python -m compileall -q /app && chmod -R a+rX /app

ENV PYTHONPATH=/app PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["python", "-m", "eks_spot"]
