# TaskBound needs no Docker: it follows these lines in a sandbox, and has this machine's Python.
FROM python:3.12-slim
WORKDIR /app
COPY server.py /app/
RUN mkdir -p /logs /root/output
CMD ["python3", "/app/server.py"]
