package worker

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCronsThatTemporalWouldRejectAreFoundWithoutIt(t *testing.T) {
	for _, valid := range []string{
		"0 3 * * *", "*/15 0-23/2 1,15 * *", "0 3 * jan-March mon-Friday", "0 3 * * 5-7", "5/10 * * * su", "@daily", "@every 1d12h/30m",
	} {
		assert.NoError(t, checkCron(valid), valid)
	}
	for _, invalid := range []string{
		"0 25 * * *", "60 3 * * *", "0 3 0 * *", "0 3 * 13 *", "0 3 * * 8", "0 3 * * mno", "*/0 * * * *", "0 5-3 * * *", "0 3, * * *",
		"O 3 * * *", "0 3 ? * *", "@dayly", "@every day",
	} {
		assert.Error(t, checkCron(invalid), invalid)
	}
}
