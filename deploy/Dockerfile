# From the repository's root: docker build -f deploy/Dockerfile -t oddwatch:0.1.0 .
FROM python:3.11.14-slim-bookworm AS base
# numba keys its cache by processor model. Generic code is found again on any of them.
ENV NUMBA_CPU_NAME=generic
ENV NUMBA_CACHE_DIR=/opt/oddwatch/kernels
ENV PATH=/opt/oddwatch/bin:$PATH

FROM base AS build
RUN apt-get update && apt-get install -y --no-install-recommends binutils
WORKDIR /source
COPY . .
RUN sh deploy/install.sh /opt/oddwatch

FROM base
COPY --from=build /opt/oddwatch /opt/oddwatch
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["oddwatch"]
CMD ["run"]
