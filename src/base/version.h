#pragma once

#define GPUWHY_VERSION "0.1.0"
