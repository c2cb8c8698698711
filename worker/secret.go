package worker

import (
	"os"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// secret says where a value is, so that the configuration itself need hold none.
type secret struct {
	Env  string `json:"env"`
	File string `json:"file"`
}

func (s secret) set() bool { return s != secret{} }

func (c *Config) reveal(field string, s secret) (string, error) {
	if (s.Env == "") == (s.File == "") {
		return "", api.BadInput("%s needs either env, the name of a variable, or file", field)
	}
	value := os.Getenv(s.Env)
	if s.File != "" {
		content, err := os.ReadFile(c.path(s.File))
		if err != nil {
			return "", api.BadInput("%s: %v", field, err)
		}
		value = string(content)
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", api.BadInput("%s: %s is empty", field, s.Env+s.File)
	}
	return value, nil
}
