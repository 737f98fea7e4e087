# This project's worker. Build the base image from sparkdag's repository first:
#   docker build -f worker/Dockerfile -t sparkdag-worker .
FROM sparkdag-worker
COPY . /app
