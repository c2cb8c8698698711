package storetest

import "testing"

// MinIO lists multipart uploads only by their whole key, and refuses an expired delete with an error for each key.
var MinIO = &Server{Name: "MinIO", start: func(t testing.TB, s *Server, dir string) string {
	address := freeAddresses(t, 1)[0]
	s.launch(t, []string{
		"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off", "MINIO_CI_CD=on",
	}, programIn(t, "MINIO"), "server", "--quiet", "--address", address, dir+"/data")
	return "http://" + address
}}
