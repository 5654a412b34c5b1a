// Turns phonemes into a .wav with a voice from rhasspy/piper-voices:
//
//   thunkrt compile en_US-ljspeech-medium.onnx -o voice.thunk
//   example_speech voice.thunk "həlˈoʊ wˈɜːld." hello.wav
//
// `espeak-ng -q --ipa "Hello world."` prints such phonemes. The model decides
// how long the sound is, so the context owns the result.

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string_view>
#include <thunkrt/thunkrt.hpp>
#include <vector>

namespace {

// These three are from the voice's .onnx.json. A symbol's place is its number.
constexpr std::u32string_view kSymbols =
    U"_^$ !'(),-.:;?abcdefhijklmnopqrstuvwxyzæçðøħŋœǀǁǂǃɐɑɒɓɔɕɖɗɘəɚɛ"
    U"ɜɞɟɠɡɢɣɤɥɦɧɨɪɫɬɭɮɯɰɱɲɳɴɵɶɸɹɺɻɽɾʀʁʂʃʄʈʉʊʋʌʍʎʏʐʑʒʔʕʘʙʛʜʝʟʡʢʲˈˌːˑ˞βθχᵻⱱ";
constexpr std::array<float, 3> kNoiseLengthAndRhythm = {0.667F, 1, 0.333F};
constexpr uint32_t kSampleRate = 22050;

// Between a start and an end, with a gap after each.
std::vector<int64_t> Numbers(const std::u32string& phonemes) {
  std::vector<int64_t> numbers;
  for (const char32_t symbol : U'^' + phonemes + U'$') {
    const size_t number = kSymbols.find(symbol);
    if (number == kSymbols.npos) throw std::runtime_error("unknown phoneme");
    numbers.insert(numbers.end(), {static_cast<int64_t>(number), 0});
  }
  numbers.pop_back();
  return numbers;
}

void WriteWav(const char* path, std::span<const float> sound) {
  std::ofstream file(path, std::ios::binary);
  const auto put = [&]<typename... T>(T... numbers) {
    (file.write(reinterpret_cast<const char*>(&numbers), sizeof(T)), ...);
  };
  const auto bytes = static_cast<uint32_t>(2 * sound.size());
  file << "RIFF";
  put(bytes + 36);
  file << "WAVEfmt ";  // One channel of 16-bit integers.
  put(16, int16_t{1}, int16_t{1}, kSampleRate, 2 * kSampleRate, int16_t{2},
      int16_t{16});
  file << "data";
  put(bytes);
  for (const float sample : sound)
    put(static_cast<int16_t>(std::clamp(sample, -1.0F, 1.0F) * INT16_MAX));
  if (!file.flush()) throw std::runtime_error("cannot write the .wav");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("give VOICE.thunk PHONEMES OUT.wav");
  thunkrt::Context voice(thunkrt::Program::Load(argv[1]).Prepare());
  // A path is the standard library's way to decode UTF-8.
  const std::vector<int64_t> numbers = Numbers(
      std::filesystem::path(reinterpret_cast<char8_t*>(argv[2])).u32string());
  const std::array<int64_t, 1> length = {std::ssize(numbers)};
  const std::vector<thunkrt::Array> results = voice.Call(
      {{numbers, {1, length[0]}}, {length, {1}}, {kNoiseLengthAndRhythm, {3}}});
  const std::span<const float> sound = results[0].elements<float>();
  WriteWav(argv[3], sound);
  std::cout << sound.size() << " samples\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
