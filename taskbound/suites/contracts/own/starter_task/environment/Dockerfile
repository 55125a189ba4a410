# TaskBound needs no Docker. It reads WORKDIR, COPY, ENV, CMD, and the mkdir and pip install of RUN.
FROM python:3.12-slim
WORKDIR /app
COPY server.py /app/
RUN mkdir -p /logs /root/output
CMD ["python3", "/app/server.py"]
