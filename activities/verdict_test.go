package activities

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/executor"
	"github.com/drydock-ops/drydock/internal/ledger"
)

func TestAPlanThatWasLostWithTheLogIsAFailure(t *testing.T) {
	for name, test := range map[string]struct {
		request         string
		lines           int
		readOnly, fails bool
	}{
		"a plan":                   {`{"dryRun": true}`, 150001, true, true},
		"a plan with no list":      {`{"dryRun": true}`, 1, true, true},
		"a list that was read":     {`{}`, 9, true, true},
		"a report with a summary":  {`{}`, 1, true, false},
		"a removal that did occur": {`{}`, 150001, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			proof := &executor.Termination{Ran: true, Message: fmt.Sprintf(`{"drydock": 1, "lines": %d}`, test.lines)}
			op := &Operation{
				Operation: &ledger.Operation{PodUID: "pod", Request: json.RawMessage(test.request), Termination: proof},
				Plan:      Snapshot{ReadOnly: test.readOnly},
			}
			require.Nil(t, judge(op).Error)

			proof.LogLost = "the log's 3 report lines do not match"

			if test.fails {
				require.NotNil(t, judge(op).Error)
				require.Equal(t, api.CauseFailed, judge(op).Error.Cause)
			} else {
				require.Nil(t, judge(op).Error)
			}
		})
	}
}
