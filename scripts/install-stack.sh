#!/usr/bin/env bash
# Installs what the stack tests run as plain processes: Kafka, Kafka Connect with
# its plugins, an older Kafka, MySQL, Alembic, dbt, Docker Compose, Iceberg's REST catalog
# and readers, and MinIO. With the argument `peers` it adds what the
# benchmark compares with. A second run fetches only what is missing or has changed here.
#
# DRIFTGATE_STACK sets the folder. KAFKA_VERSION, DEBEZIUM_VERSION and
# APICURIO_VERSION choose other releases.
set -euo pipefail

kafka=${KAFKA_VERSION:-4.4.0}
log4j=2.25.5
debezium=${DEBEZIUM_VERSION:-3.7.1.Final}
apicurio=${APICURIO_VERSION:-2.6.13.Final}
jdbc_sink=3.6.0.Final
hibernate=7.2.6.Final
mysql=8.4
iceberg=1.12.0

# Connect supplies these itself, and a second copy in a plugin breaks it.
connect_groups=org.apache.kafka,org.slf4j,org.eclipse.jetty,org.glassfish.jersey,org.glassfish.hk2

missing=
need() {
  command -v "$1" >/dev/null || { echo "install-stack: $1 is not on PATH: install $2" >&2; missing=yes; }
}
need java "a JDK, 17 or later"
need javac "a JDK, 17 or later"
need mvn "Apache Maven"
need micromamba "micromamba, which fetches MySQL and Compose from conda-forge"
[ -z "$missing" ] || exit 1

root=${DRIFTGATE_STACK:-$HOME/.cache/driftgate/stack}
mkdir -p "$root"
root=$(cd "$root" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Debezium's POMs name other repositories. Map all but Central to an empty folder.
cat >"$work/settings.xml" <<XML
<settings><mirrors><mirror>
  <id>nowhere</id><mirrorOf>*,!central</mirrorOf><url>file://$work/nowhere</url>
</mirror></mirrors></settings>
XML

# part FOLDER COMMAND... runs COMMAND FOLDER ARGS, unless the same call has finished before.
part() {
  local name=$1 folder=$root/$1 command=$2
  shift 2
  [ "$(cat "$folder/.installed" 2>/dev/null)" != "$command $*" ] || return 0
  echo "install-stack: $name" >&2
  rm -rf "$folder"
  "$command" "$folder" "$@"
  echo "$command $*" >"$folder/.installed"
}

# dependency GROUP:ARTIFACT:VERSION[@CLASSIFIER][:EXCLUDED_GROUP:EXCLUDED_ARTIFACT] prints it as POM text.
dependency() {
  local group artifact version without_group without_artifact
  IFS=: read -r group artifact version without_group without_artifact <<<"$1"
  echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>${version%@*}</version>"
  [[ $version != *@* ]] || echo "<classifier>${version#*@}</classifier>"
  if [ -n "$without_group" ]; then
    echo "<exclusions><exclusion><groupId>$without_group</groupId><artifactId>$without_artifact</artifactId></exclusion></exclusions>"
  fi
  echo "</dependency>"
}

# jars FOLDER EXCLUDED_GROUPS DEPENDENCY... copies them, with all they need, into FOLDER.
jars() {
  local folder=$1 excluded=$2 coordinates
  shift 2
  {
    echo "<project><modelVersion>4.0.0</modelVersion>"
    echo "<groupId>driftgate</groupId><artifactId>stack</artifactId><version>1</version><dependencies>"
    for coordinates in "$@"; do dependency "$coordinates"; done
    echo "</dependencies></project>"
  } >"$work/pom.xml"
  mvn --batch-mode --quiet --global-settings "$work/settings.xml" --file "$work/pom.xml" \
    dependency:copy-dependencies -DincludeScope=runtime -DexcludeGroupIds="$excluded" -DoutputDirectory="$folder"
}

# The sink names a connection pool that Central cannot supply. Give that name to Hibernate's c3p0 pool.
jars_with_pool() {
  jars "$@"
  cat >"$work/AgroalConnectionProvider.java" <<JAVA
package org.hibernate.agroal.internal;
public class AgroalConnectionProvider extends org.hibernate.c3p0.internal.C3P0ConnectionProvider {}
JAVA
  javac -proc:none -nowarn -cp "$1/*" -d "$work/classes" "$work/AgroalConnectionProvider.java"
  jar cf "$1/pool-alias.jar" -C "$work/classes" .
}

# The sink asks a class for Kafka's version, which Kafka has since moved. A worker must have the folder kafka on its own class path.
jars_with_version() {
  jars "$@"
  cat >"$work/AppInfoParser.java" <<JAVA
package org.apache.kafka.common.utils;
public class AppInfoParser { public static String getVersion() { return "$kafka"; } }
JAVA
  javac -d "$1/kafka" "$work/AppInfoParser.java"
}

conda_package() {
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "$2"
}

part kafka jars none \
  org.apache.kafka:{kafka_2.13,kafka-tools,connect-runtime,connect-json}:$kafka \
  org.apache.logging.log4j:{log4j-slf4j-impl,log4j-core}:$log4j
part kafka-3.7 jars none org.apache.kafka:kafka_2.13:3.7.2 org.apache.kafka:kafka-{storage,clients}:3.7.2@test org.slf4j:slf4j-simple:1.7.36
part plugins/debezium jars $connect_groups io.debezium:debezium-connector-{postgres,mysql,mariadb}:$debezium
part plugins/apicurio jars $connect_groups io.apicurio:apicurio-registry-utils-converter:$apicurio
part mysql conda_package mysql-server=$mysql
part iceberg jars none org.apache.iceberg:iceberg-{core,data,parquet,aws,aws-bundle}:$iceberg org.apache.iceberg:iceberg-core:$iceberg@tests \
  org.eclipse.jetty.ee10:jetty-ee10-servlet:12.0.25 org.xerial:sqlite-jdbc:3.50.3.0 org.apache.hadoop:hadoop-client-{api,runtime}:3.4.3 org.slf4j:slf4j-simple:2.0.17
part minio conda_package minio-server
"$(dirname "$0")/python-env.sh" "$root/pyiceberg" 'pyiceberg[pyarrow,sql-sqlite]==0.12.0'
part compose conda_package docker-compose
"$(dirname "$0")/python-env.sh" "$root/alembic" alembic==1.16.5 psycopg2-binary
"$(dirname "$0")/python-env.sh" "$root/dbt" dbt-postgres==1.10.0 "dbt-core==1.11.*"
if [ "${1:-}" = peers ]; then
  part plugins/jdbc-sink jars_with_pool $connect_groups,com.fasterxml.jackson \
    io.debezium:debezium-connector-jdbc:$jdbc_sink:org.hibernate.orm:hibernate-agroal \
    org.hibernate.orm:hibernate-c3p0:$hibernate
  part plugins/iceberg-sink jars_with_version $connect_groups org.apache.iceberg:iceberg-{kafka-connect,parquet,orc}:$iceberg \
    org.xerial:sqlite-jdbc:3.50.3.0 org.apache.hadoop:hadoop-client-{api,runtime}:3.4.3
  "$(dirname "$0")/python-env.sh" "$root/reladiff" reladiff==0.6.0 psycopg2-binary
fi

echo "install-stack: ready in $root" >&2
