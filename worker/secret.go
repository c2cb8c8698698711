package worker

import (
	"os"
	"strings"

	"github.com/drydock-ops/drydock/api"
)

// secret names the environment variable or file that holds a value, so that the configuration file contains no secrets.
type secret struct {
	// Env is the name of the environment variable that holds the secret.
	Env string `json:"env"`
	// File is the path of the file that holds the secret, relative to the configuration file.
	File string `json:"file"`
}

func (s secret) set() bool { return s != secret{} }

func (c *Config) reveal(field string, s secret) (string, error) {
	if (s.Env == "") == (s.File == "") {
		return "", api.BadInput("%s needs either env (the name of an environment variable) or file (a path), and not both", field)
	}
	value := os.Getenv(s.Env)
	if s.File != "" {
		content, err := os.ReadFile(c.path(s.File))
		if err != nil {
			return "", api.BadInput("%s: %v", field, err)
		}
		value = string(content)
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return "", api.BadInput("%s: %s is empty", field, s.Env+s.File)
	}
	return value, nil
}
