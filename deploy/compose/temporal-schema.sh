#!/bin/sh
# Creates Temporal's two databases, or brings them up to date. The SQL_* variables say where.
set -eu

prepare() {
  schema="/etc/temporal/schema/postgresql/v12/$2/versioned"
  # On every start but the first, this is all that is needed.
  temporal-sql-tool --database "$1" update-schema --schema-dir "$schema" 2>/dev/null && return
  temporal-sql-tool --database "$1" create-database
  temporal-sql-tool --database "$1" setup-schema --version 0.0
  temporal-sql-tool --database "$1" update-schema --schema-dir "$schema"
}

prepare temporal temporal
prepare temporal_visibility visibility
