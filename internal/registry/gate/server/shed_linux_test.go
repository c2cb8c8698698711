package server

import (
	"io"
	"math"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

func TestConnectionsAreClosedWhenMemoryIsShort(t *testing.T) {
	cfg, _ := start(t, Config{MemoryLimit: 10}, func(http.ResponseWriter, *http.Request) {})
	conn, err := net.Dial("tcp", cfg.Listen)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(30*time.Second)))

	for range measureEvery / overhead {
		listening(cfg.Listen)
	}

	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

func TestTheSilentConnectionIsClosedBeforeTheBusyOne(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	s := newShedder(listener, math.MaxInt64, zerolog.Nop())
	connect := func() *net.TCPConn {
		client, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = client.Close() })
		accepted, err := s.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { _ = accepted.Close() })
		return accepted.(*conn).TCPConn
	}
	busy, silent := connect(), connect()
	require.Eventually(t, func() bool {
		_, err := busy.Write([]byte("x"))
		return err == nil && silence(silent) > silence(busy)+50*time.Millisecond
	}, time.Minute, 10*time.Millisecond)

	s.shed()

	require.ErrorIs(t, silent.SetDeadline(time.Now()), net.ErrClosed)
	_, err = busy.Write([]byte("x"))
	require.NoError(t, err)
}
