# shellcheck shell=bash
unit "values: text that Helm would change" worker/values.go 's/root\.ReadByHelm\(\)/root/' ./worker ValuesMayNotHaveText
