# shellcheck shell=bash
unit "program: a dynamic one" internal/program/program.go 's/segment.Type == elf.PT_INTERP/false/' ./internal/program BadInput
unit "program: a checkout at another commit" internal/program/build.go 's/now != revision/false/' ./internal/program SameCommit
unit "program: a version with other source" internal/program/build.go 's/if main.Sum != ""/if false/' ./internal/program SameSource
