#pragma once

#include "ModelServer/HttpServer.h"
#include "ModelServer/Networks.h"

namespace ingot::server {

/// In Prometheus's text format.
Response metricsOf(const Networks &networks, const HttpStatistics &http);

} // namespace ingot::server
