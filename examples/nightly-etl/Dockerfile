# A Spark image for a real cluster: the official one, with time zones, Python packages, S3 support and the jobs.
# docker build -t nightly-etl:1-spark4.3.0 examples/nightly-etl
FROM apache/spark:4.3.0
USER root

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends tzdata \
    && rm -rf /var/lib/apt/lists/*
# PySpark 4.3 needs these or later, and does not fully support pandas 3.
RUN PIP_BREAK_SYSTEM_PACKAGES=1 pip3 install --no-cache-dir 'pandas>=2.2,<3' 'pyarrow>=18'

# hadoop-aws must have the version of Spark's own Hadoop jars, and the other two the versions in its POM.
ARG MAVEN=https://repo1.maven.org/maven2
ADD --chmod=644 ${MAVEN}/org/apache/hadoop/hadoop-aws/3.5.0/hadoop-aws-3.5.0.jar /opt/spark/jars/
ADD --chmod=644 ${MAVEN}/software/amazon/awssdk/bundle/2.35.4/bundle-2.35.4.jar /opt/spark/jars/
ADD --chmod=644 ${MAVEN}/software/amazon/s3/analyticsaccelerator/analyticsaccelerator-s3/1.3.1/analyticsaccelerator-s3-1.3.1.jar /opt/spark/jars/

# With these in the image, a stage may say main: 'local:///jobs/clean.py'.
COPY jobs /jobs
USER 185
