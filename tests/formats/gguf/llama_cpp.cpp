// llama.cpp's tokenizer without the rest of llama.cpp, for llama_cpp.py to compile and call.

#include <stdexcept>
#include <string>
#include <type_traits>

#include "gguf.h"
#include "llama-arch.h"

// The vocabulary asks its model loader for nothing but single values.
struct llama_model_loader {
    gguf_context *metadata;

    template <typename T> bool get_key(llm_kv key, T &value, bool required = true) {
        const std::string name = LLM_KV(LLM_ARCH_LLAMA)(key);
        const int64_t index = gguf_find_key(metadata, name.c_str());
        if (index < 0) {
            if (required) throw std::runtime_error(name + " is missing");
            return false;
        }
        if constexpr (std::is_same_v<T, std::string>) value = gguf_get_val_str(metadata, index);
        else if constexpr (std::is_same_v<T, bool>) value = gguf_get_val_bool(metadata, index);
        else value = gguf_get_val_u32(metadata, index);
        return true;
    }
};

#include "llama-vocab.cpp"

// These files have no tensors, and nothing is logged.
std::string format(const char *text, ...) { return text; }
void llama_log_internal(ggml_log_level, const char *, ...) {}
void replace_all(std::string &text, const std::string &from, const std::string &to) {
    std::string result;
    size_t done = 0;
    for (size_t at; (at = text.find(from, done)) != std::string::npos; done = at + from.size()) {
        result += text.substr(done, at - done) + to;
    }
    text = result + text.substr(done);
}

extern "C" {
FILE *ggml_fopen(const char *path, const char *mode) { return fopen(path, mode); }
void ggml_abort(const char *, int, const char *, ...) { abort(); }
void ggml_log_internal(ggml_log_level, const char *, ...) {}

llama_vocab *open_vocabulary(const char *path) try {
    llama_model_loader loader{gguf_init_from_file(path, {true, nullptr})};
    if (!loader.metadata) return nullptr;
    auto *vocabulary = new llama_vocab;
    vocabulary->load(loader, LLM_KV(LLM_ARCH_LLAMA));
    gguf_free(loader.metadata);
    return vocabulary;
} catch (const std::exception &) {
    return nullptr;
}

void close_vocabulary(llama_vocab *vocabulary) { delete vocabulary; }
}
