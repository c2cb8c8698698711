package api

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// PostgresLSN is a position in PostgreSQL's write-ahead log.
type PostgresLSN uint64

func (l PostgresLSN) String() string { return fmt.Sprintf("%X/%X", uint64(l)>>32, uint32(l)) }

// MarshalText writes l as PostgreSQL does.
func (l PostgresLSN) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads an LSN such as 0/3000060.
func (l *PostgresLSN) UnmarshalText(text []byte) error {
	left, right, _ := strings.Cut(string(text), "/")
	high, highErr := strconv.ParseUint(left, 16, 32)
	low, lowErr := strconv.ParseUint(right, 16, 32)
	if highErr != nil || lowErr != nil {
		return fmt.Errorf("%.40q is not an LSN", text)
	}
	*l = PostgresLSN(high<<32 | low)
	return nil
}

// PostgresToArchive is the To of a request that stops recovery at the end of the archive. It accepts the loss of later commits.
const PostgresToArchive = "archive"

// PostgresPoint is where recovery stops. At most one field is set; if none is, all WAL is replayed.
type PostgresPoint struct {
	Time   time.Time
	LSN    PostgresLSN
	Backup string
	// Archive leaves out the WAL that only the database's volumes have.
	Archive bool
}

// Latest reports whether recovery goes on until the WAL ends.
func (p PostgresPoint) Latest() bool { return p.Time.IsZero() && p.LSN == 0 && p.Backup == "" }

var (
	postgresLabel = regexp.MustCompile(`^\d{8}-\d{6}F(_\d{8}-\d{6}[DI])?$`)
	// A zone's abbreviation is matched only to be rejected as ambiguous: IST, for example, names three zones.
	postgresTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)?)? ?` +
		`(?:(Z|UTC|GMT)|([+-]\d\d)(?::?(\d\d))?|[A-Z]{2,5})?$`)
)

// ParsePostgresPoint reads a time with its zone, an LSN, a backup's label, "archive" or "latest".
func ParsePostgresPoint(text string) (point PostgresPoint, err error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	switch {
	case text == "" || text == "LATEST":
		return point, nil
	case strings.EqualFold(text, PostgresToArchive):
		return PostgresPoint{Archive: true}, nil
	case postgresLabel.MatchString(text):
		return PostgresPoint{Backup: text}, nil
	case point.LSN.UnmarshalText([]byte(text)) == nil && point.LSN != 0:
		return point, nil
	}
	match := postgresTime.FindStringSubmatch(text)
	if match == nil {
		return point, BadInput("to (--to): %.80q is not a time such as 2026-03-01T14:30:00Z, an LSN such as 0/3000060, "+
			"or a backup's label such as 20260301-020000F", text)
	}
	if match[2] == "" || match[4]+match[5] == "" {
		return point, BadInput("to (--to): %.80q is ambiguous; give the time of day and end it with Z or an offset, "+
			"such as %sT14:30:00+01:00", text, match[1])
	}
	seconds, zone := (match[3] + ":00")[:max(3, len(match[3]))], "Z"
	if match[5] != "" {
		zone = match[5] + ":" + (match[6] + "00")[:2]
	}
	point.Time, err = time.Parse(time.RFC3339Nano, match[1]+"T"+match[2]+seconds+zone)
	if err != nil || point.Time.Year() < 1970 {
		return PostgresPoint{}, BadInput("to (--to): there is no such time as %.80q", text)
	}
	return point, nil
}
